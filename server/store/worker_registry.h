// The workers that have asked for work, and which of them are broken.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "erode/v1/sweep_service.pb.h"
#include "erode/v1/worker_service.pb.h"
#include "server/caller.h"
#include "server/store/database.h"

namespace erode {

// SQL conditions on a worker `w`: it may work for sweep `s`; it is able to do lane `l`.
inline constexpr std::string_view kWorkerServes =
    "(w.serves IS NULL OR w.serves = s.owner) AND (w.sweep_id IS NULL OR w.sweep_id = s.id)";
inline constexpr std::string_view kWorkerSuits =
    "(l.results_version IS NULL OR l.results_version = w.results_version)"
    " AND (l.device_kind IS NULL OR l.device_kind = w.device_kind)";
inline constexpr std::string_view kWorkerHolds =
    "(w.memory_bytes = 0 OR w.memory_bytes >= l.memory_bytes)";

// Notes that a worker is there, and returns its id. Fails with kFailedPrecondition if it is broken.
absl::StatusOr<int64_t> RegisterWorker(Transaction& transaction, const Caller& caller,
                                       const v1::ClaimRequest& worker);

// Notes that a worker has gone, and returns the leases that it still has.
std::vector<int64_t> DeregisterWorker(Transaction& transaction, const Caller& caller,
                                      const v1::LeaveRequest& request);

// Credits the workers that finished these tasks, and blames any that had failed them.
void JudgeWorkers(Transaction& transaction, const std::vector<int64_t>& done);

absl::StatusOr<v1::ListWorkersResponse> ListWorkers(Database& database);

// Removes the workers that have not been heard from for a day.
absl::Status ForgetOldWorkers(Database& database);

}  // namespace erode
