// Whose a sweep is, and so its tasks and leases. That never changes, so it may be asked ahead.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "server/caller.h"
#include "server/store/database.h"

namespace erode {

absl::StatusOr<std::string> OwnerOfSweep(Database& database, int64_t sweep_id);

// The refusal of someone who does not manage `what`.
absl::Status NotYours(std::string_view what, std::string_view owner);

// Fails unless the caller manages the sweep.
absl::Status CheckManages(Database& database, const Caller& caller, int64_t sweep_id);

// These pass a worker that serves everyone. For any other, they fail with kPermissionDenied if one
// is another user's, and with kNotFound if one does not exist.
absl::Status CheckServesTasks(Database& database, const Caller& caller,
                              const std::vector<int64_t>& task_ids);
absl::Status CheckServesLease(Database& database, const Caller& caller, int64_t lease_id);

}  // namespace erode
