// The training loop, for any architecture.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/training/learner.h"

namespace erode {

// What training needs from the worker around it.
struct TrainingHost {
  // Is told how far the training has come, every few steps. An error stops it.
  std::function<absl::Status(std::string_view progress)> report;
  // Is given the state after each epoch but the last.
  std::function<void(const v1::TrainingState& state)> save;
};

// Fills in the settings that `training` leaves out.
void SetTrainingDefaults(v1::Training& training);

// Trains on from `state`, which is empty at first, and gives the model but for its vocabulary.
// Whichever saved state it starts from, it ends with the same bits.
absl::StatusOr<v1::StoredModel> Train(const v1::TrainPlan& plan, Learner& learner,
                                      v1::TrainingState state, const TrainingHost& host);

}  // namespace erode
