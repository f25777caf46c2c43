// Output that several commands share.
#pragma once

#include <absl/status/statusor.h>

#include "client/session.h"

namespace erode {

// How long a summary may take. A quick one leaves out what is too large, and says so.
enum class Patience : uint8_t { kQuick, kWhole };

// Prints the table and plots of the runs that are done, and a scheduled sweep's largest drifts.
absl::Status PrintSummary(Session& session, const v1::Sweep& sweep, Patience patience);

// Prints a line for each run: a row of a table, or JSON.
absl::Status PrintRuns(Session& session, int64_t sweep_id, bool json);

// The exit status for a sweep that has ended or paused itself, or the error that stopped its
// planning.
absl::StatusOr<int> Verdict(const v1::Sweep& sweep);

// The refusal to do `deed`, such as "extend it", to a restricted sweep.
absl::Status NotYours(const v1::Sweep& sweep, std::string_view deed);

// Prints how a sweep that has ended or paused itself went, and returns its verdict.
absl::StatusOr<int> PrintEnding(Session& session, const v1::Sweep& sweep);

}  // namespace erode
