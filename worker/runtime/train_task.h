#pragma once

#include <atomic>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/model_source.h"

namespace erode {

// Trains a model, from the task's saved state if it has one, and stores it. Saves the state after
// each epoch. Gives up with kCancelled once `abandon` is set.
absl::StatusOr<v1::Outcome> DoTrainTask(int64_t lease_id, const v1::Task& task,
                                        CoordinatorLink& link, const std::atomic<bool>& abandon,
                                        const ReportActivity& report);

}  // namespace erode
