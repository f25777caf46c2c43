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
  std::function<absl::StatusOr<std::string>(const std::string& digest)> read_blob;
  // As in EngineOptions.
  std::string device = "cpu";
};

// The epochs of a plan that one learner takes, counted from 0.
struct EpochRange {
  uint32_t first;
  uint32_t end;
};

// Trains on from `state`, which is empty at first and is left with no parameters, and gives the
// model but for its vocabulary and network. Whichever saved state it starts from, it ends with the
// same bits.
absl::StatusOr<v1::StoredModel> Train(const v1::TrainPlan& plan, Learner& learner,
                                      EpochRange epochs, v1::TrainingState& state,
                                      const TrainingHost& host);

}  // namespace erode
