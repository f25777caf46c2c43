#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <absl/status/status.h>

namespace erode {

// Asks the coordinator at `server` what a run's damage was, and writes that model to `folder`.
absl::Status CheckpointRun(const std::string& server, int64_t run_id,
                           const std::filesystem::path& folder);

}  // namespace erode
