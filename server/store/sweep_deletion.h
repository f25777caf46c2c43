// Deletes sweeps, with the results and blobs that nothing else uses.
#pragma once

#include <cstdint>
#include <string>

#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Fails with kFailedPrecondition if the sweep has not ended.
absl::StatusOr<v1::DeleteSweepResponse> DeleteSweep(Database& database, int64_t id);

// Removes dry runs that are over an hour old.
absl::Status DeleteOldDryRuns(Database& database);

// Keeps all of `owner`'s results from being deleted until the transaction ends.
void HoldResults(Transaction& transaction, const std::string& owner);

}  // namespace erode
