#pragma once

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/training/trainer.h"

namespace erode {

// Fills in the settings that `training` leaves out.
void SetTextTrainingDefaults(v1::Training& training);

// Trains a text CNN with Adam by cross-entropy, with dropout before its dense layer.
absl::StatusOr<v1::StoredModel> TrainTextCnn(const v1::TrainPlan& plan, const v1::Dataset& dataset,
                                             v1::TrainingState state, const TrainingHost& host);

}  // namespace erode
