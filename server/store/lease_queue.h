#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "erode/v1/worker_service.pb.h"
#include "server/caller.h"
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

// A sweep pauses itself when this many of its tasks fail in a row.
inline constexpr int kFailuresToPause = 10;

// What befell a task that was not finished.
enum class Setback : uint8_t { kIgnored, kRetried, kFailed };

// Keeps leases alive, and takes their tasks back. Thread-safe; all state is in the database.
class LeaseQueue {
 public:
  struct Expired {
    int retried = 0;
    int failed = 0;
  };

  LeaseQueue(Database& database, const LeaseOptions& options)
      : database_(database), options_(options) {}

  // Extends a lease, and returns whether it still holds a task.
  absl::StatusOr<bool> Heartbeat(int64_t lease_id, const std::string& activity);

  // Ends a lease and makes its tasks ready, at no cost to them.
  absl::Status Release(int64_t lease_id);

  // Notes that a worker has gone, and releases its leases.
  absl::Status Leave(const Caller& caller, const v1::LeaveRequest& request);

  // Counts an error against a task, unless the lease no longer holds it.
  absl::StatusOr<Setback> Fail(const v1::ReportFailureRequest& failure);

  // Takes back the tasks of expired leases; each will be leased alone. Call it several times in a
  // lease's duration: a longer gap counts as an outage, and gives every lease a fresh start.
  // It also charges the time since the last call to the users who hold leases.
  absl::StatusOr<Expired> Expire();

  const LeaseOptions& options() const { return options_; }

 private:
  Database& database_;
  const LeaseOptions options_;
};

// Fails the tasks that wait for these, which have failed.
void FailDependents(Transaction& transaction, const std::vector<int64_t>& failed);

}  // namespace erode
