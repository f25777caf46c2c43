// The states and counts of sweeps, at a cost that does not grow with their runs.
#pragma once

#include <cstdint>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Those of the sweeps that exist, newest first.
std::vector<v1::Sweep> SummarizeSweeps(Transaction& transaction, const std::vector<int64_t>& ids);

absl::StatusOr<v1::Sweep> SummarizeSweep(Transaction& transaction, int64_t id);

// Adds up the rows that triggers have added to `tallies`. Summaries slow down until this is called.
absl::Status FoldTallies(Database& database);

void DeleteTallies(Transaction& transaction, int64_t sweep_id);

}  // namespace erode
