#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "erode/v1/worker_service.pb.h"
#include "server/store/database.h"

namespace erode {

struct LeaseOptions {
  absl::Duration duration = absl::Seconds(10);
  // Shards hold about this much work, by the measured cost of the sweep's runs.
  absl::Duration shard_work = absl::Seconds(5);
  int max_shard_tasks = 256;
  int max_failures = 3;
  int max_expiries = 10;
};

// What befell a task that was not finished.
enum class Setback : uint8_t { kIgnored, kRetried, kFailed };

// Hands shards of tasks to workers, and takes them back. Thread-safe; all state is in the database.
class LeaseQueue {
 public:
  struct Expired {
    int retried = 0;
    int failed = 0;
  };

  LeaseQueue(Database& database, const LeaseOptions& options)
      : database_(database), options_(options) {}

  // Leases the next shard that `worker` can take: a plan first, then tasks of its resident model,
  // then those of the oldest sweep. Returns nullopt when nothing is ready.
  absl::StatusOr<std::optional<v1::Lease>> Claim(const v1::ClaimRequest& worker);

  // Extends a lease, and returns whether it still holds a task.
  absl::StatusOr<bool> Heartbeat(int64_t lease_id, const std::string& activity);

  // Ends a lease and makes its tasks ready, at no cost to them.
  absl::Status Release(int64_t lease_id);

  // Counts an error against a task, unless the lease no longer holds it.
  absl::StatusOr<Setback> Fail(const v1::ReportFailureRequest& failure);

  // Takes back the tasks of expired leases; each will be leased alone. Call it several times in a
  // lease's duration: a longer gap counts as an outage, and gives every lease a fresh start.
  absl::StatusOr<Expired> Expire();

  // The number of blocked, ready and leased tasks.
  absl::StatusOr<std::map<std::string, int64_t>> Depth();

  const LeaseOptions& options() const { return options_; }

 private:
  int ShardSize(Transaction& transaction, int64_t sweep_id) const;

  Database& database_;
  const LeaseOptions options_;
};

}  // namespace erode
