// What an owner can do to a sweep. Each returns it as it then is, and may safely be sent again.
#pragma once

#include <cstdint>

#include <absl/status/statusor.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

absl::StatusOr<v1::Sweep> CancelSweep(Database& database, int64_t id);
absl::StatusOr<v1::Sweep> PauseSweep(Database& database, int64_t id);
absl::StatusOr<v1::Sweep> ResumeSweep(Database& database, int64_t id);
absl::StatusOr<v1::Sweep> RetrySweep(Database& database, int64_t id);

// Queues a plan of `spec`, which must have been checked.
absl::StatusOr<v1::ExtendSweepResponse> ExtendSweep(Database& database, int64_t id,
                                                    const v1::SweepSpec& spec);

}  // namespace erode
