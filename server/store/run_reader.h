#pragma once

#include <cstdint>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Reads runs with their results, a bounded page at a time. Thread-safe.
class RunReader {
 public:
  // Takes a page of runs, and returns false to stop.
  using Send = absl::FunctionRef<bool(std::vector<v1::Run>)>;

  // What to read of a run.
  struct Detail {
    bool tables = false;
    // Personal metrics and the text of errors.
    bool private_parts = true;
    // Only runs that are done, and only their headline metrics.
    bool headlines_only = false;
  };

  explicit RunReader(Database& database) : database_(database) {}

  absl::Status ReadSweep(int64_t sweep_id, const Detail& detail, Send send);

  absl::Status ReadPrerequisites(int64_t task_id, Send send);

  absl::StatusOr<v1::GetRunResponse> Get(int64_t run_id);

 private:
  Database& database_;
};

}  // namespace erode
