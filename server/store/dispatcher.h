#pragma once

#include <cstdint>
#include <optional>

#include <absl/status/statusor.h>

#include "erode/v1/worker_service.pb.h"
#include "server/caller.h"
#include "server/store/database.h"
#include "server/store/lease_queue.h"

namespace erode {

// Hands shards of tasks to workers. Thread-safe; all state is in the database.
class Dispatcher {
 public:
  Dispatcher(Database& database, const LeaseOptions& options)
      : database_(database), options_(options) {}

  // Leases a shard from the best lane, by RankLanes, that the worker may take and can hold. The
  // response has no lease when nothing is ready. Fails with kFailedPrecondition if it is broken.
  absl::StatusOr<v1::ClaimResponse> Claim(const Caller& caller, const v1::ClaimRequest& worker);

  // Whether any sweep that is not paused has a ready task.
  absl::StatusOr<bool> HasWork();

 private:
  Database& database_;
  const LeaseOptions options_;
};

}  // namespace erode
