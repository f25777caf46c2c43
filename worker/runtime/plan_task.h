#pragma once

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/model_source.h"

namespace erode {

// Makes the plan of the lease's task, reading only under its data roots and in the hub cache.
absl::StatusOr<v1::Plan> DoPlanTask(const v1::Lease& lease, const EngineOptions& engine,
                                    CoordinatorLink& link, const ReportActivity& report);

}  // namespace erode
