#pragma once

#include <filesystem>

#include <absl/status/status.h>

#include "client/session.h"

namespace erode {

// Writes the finished runs of a sweep to `folder`, in constant memory: metrics.csv,
// transcripts.jsonl, a file EVALUATION-TABLE.csv for each other table of results, and sweep.json
// with the spec and what planning pinned. A restricted sweep has no tables or transcripts, and a
// scheduled one that has ended has drift.csv too.
absl::Status ExportSweep(Session& session, const v1::GetSweepResponse& found,
                         const std::filesystem::path& folder);

}  // namespace erode
