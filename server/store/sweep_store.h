#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Sweeps as their owners see them. Thread-safe; all state is in the database.
class SweepStore {
 public:
  explicit SweepStore(Database& database) : database_(database) {}

  // Adds a sweep and its first plan task, unless the request's id or `join_unfinished` finds one.
  // The spec must have been checked.
  absl::StatusOr<v1::Sweep> Submit(const std::string& owner, const v1::SubmitSweepRequest& request);

  absl::StatusOr<v1::Sweep> Summarize(int64_t id);

  absl::StatusOr<v1::GetSweepResponse> Get(int64_t id);

  // Up to `limit` sweeps with ids below `before`, newest first.
  absl::StatusOr<std::vector<v1::Sweep>> List(int64_t before, int limit);

  absl::StatusOr<v1::Sweep> Cancel(int64_t id);

  // Removes dry runs that are over an hour old.
  absl::Status DeleteOldDryRuns();

 private:
  Database& database_;
};

}  // namespace erode
