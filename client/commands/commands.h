// The commands. An error of InvalidArgument or NotFound means exit status 2, and any other 1.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "client/local/worker_pool.h"

namespace erode {

// The command line. Each command reads the part that it offers.
struct Arguments {
  // Empty in local mode.
  std::string server;
  std::string spec;
  std::vector<std::string> overrides;
  bool no_reuse = false;
  bool dry_run = false;
  PoolOptions pool;
  // Of a sweep or a run.
  int64_t id = 0;
  std::string output;
  bool json = false;
  bool list_runs = false;
  int limit = 20;
  // For transcripts: by the name of an axis or another filter, the values to keep.
  std::map<std::string, std::vector<std::string>> filters;
};

// Each returns the exit status.
absl::StatusOr<int> RunCommand(const Arguments& arguments);
absl::StatusOr<int> SubmitCommand(const Arguments& arguments);
absl::StatusOr<int> WatchCommand(const Arguments& arguments);
absl::StatusOr<int> ListCommand(const Arguments& arguments);
absl::StatusOr<int> ShowCommand(const Arguments& arguments);
absl::StatusOr<int> CancelCommand(const Arguments& arguments);
absl::StatusOr<int> ExportCommand(const Arguments& arguments);
absl::StatusOr<int> TranscriptsCommand(const Arguments& arguments);
absl::StatusOr<int> CheckpointCommand(const Arguments& arguments);
absl::StatusOr<int> UpCommand(const Arguments& arguments);
absl::StatusOr<int> DownCommand(const Arguments& arguments);
absl::StatusOr<int> SuperviseCommand(const Arguments& arguments);

}  // namespace erode
