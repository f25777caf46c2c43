#pragma once

#include <cstdint>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/worker_service.pb.h"
#include "server/store/database.h"

namespace erode {

struct Recorded {
  // How long each of the runs took that this call finished.
  std::vector<double> seconds;
  // Tasks that became ready.
  int64_t unblocked = 0;
};

// Stores the results of tasks and finishes them, all or none. A task that has ended keeps what it
// has, so a worker may safely send outcomes again, and need not hold a lease.
absl::StatusOr<Recorded> RecordOutcomes(Database& database,
                                        const v1::RecordOutcomesRequest& request);

// Counts the given tasks as done for those that wait on them. Returns how many became ready.
int64_t UnblockDependents(Transaction& transaction, const std::vector<int64_t>& done);

}  // namespace erode
