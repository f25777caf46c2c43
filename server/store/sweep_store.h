#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Adds sweeps and reads them. Thread-safe; all state is in the database.
class SweepStore {
 public:
  explicit SweepStore(Database& database) : database_(database) {}

  // Adds a sweep and its first plan task, unless the request's id or `join_unfinished` finds one.
  // The request must have been checked.
  absl::StatusOr<v1::Sweep> Submit(const std::string& owner, const v1::SubmitSweepRequest& request);

  absl::StatusOr<v1::Sweep> Summarize(int64_t id);

  absl::StatusOr<v1::GetSweepResponse> Get(int64_t id);

  // Up to `limit` sweeps with ids below `before`, newest first.
  absl::StatusOr<std::vector<v1::Sweep>> List(int64_t before, int limit);

 private:
  Database& database_;
};

// Adds a sweep and its first plan task, and returns its id.
absl::StatusOr<int64_t> InsertSweep(Transaction& transaction, const std::string& owner,
                                    const v1::SubmitSweepRequest& request);

}  // namespace erode
