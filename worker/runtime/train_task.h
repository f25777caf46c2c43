#pragma once

#include <atomic>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "erode/v1/training.pb.h"
#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/model_source.h"

namespace erode {

// Trains the model of the lease's task, from its saved state if it has one. Saves the state after
// each epoch. Gives up with kCancelled once `abandon` is set.
absl::StatusOr<v1::StoredModel> DoTrainTask(const v1::Lease& lease, const EngineOptions& engine,
                                            CoordinatorLink& link, const std::atomic<bool>& abandon,
                                            const ReportActivity& report);

}  // namespace erode
