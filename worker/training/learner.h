#pragma once

#include <cstdint>
#include <span>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "erode/v1/training.pb.h"
#include "worker/erosion/random.h"
#include "worker/models/anatomy.h"
#include "worker/models/class_scores.h"

namespace erode {

// A model with its optimiser and its examples. All that it keeps from one epoch to the next is in
// what it saves, and no result depends on the number of threads.
class Learner {
 public:
  virtual ~Learner() = default;

  virtual const Anatomy& anatomy() const = 0;

  // The number of training examples.
  virtual int32_t examples() const = 0;

  // How many of them the next step takes, when `left` remain in the epoch.
  virtual int64_t BatchSize(int64_t left) const = 0;

  // Memory of the CPU that stays in place, and holds the tensor during Rewrite.
  virtual std::span<float> weights(int tensor) = 0;

  // Calls `write`, which changes weights(tensor). Unless `exact`, they may lack updates that are
  // added to them later.
  virtual void Rewrite(int tensor, bool exact, absl::FunctionRef<void()> write) = 0;

  // Gives the tensor its first values. `key` is for its random numbers.
  virtual void Initialize(int tensor, StreamKey key) = 0;

  // Takes one step on the training examples with these indexes, and adds to `tally` how the model
  // did on them. `key` is for this step's random numbers.
  virtual void Step(std::span<const int32_t> batch, StreamKey key, ClassTally& tally) = 0;

  // How the model does on the held-out examples.
  virtual ClassTally Test() = 0;

  // Writes the state's parameters, or takes up from the state.
  virtual void Save(v1::TrainingState& state) = 0;
  virtual absl::Status Restore(const v1::TrainingState& state) = 0;
};

// Makes each value uniform between minus and plus `bound`.
inline void DrawUniform(std::span<float> values, float bound, StreamKey key) {
  const float scale = bound * 0x1p-31F;
  for (uint32_t index = 0; float& value : values) {
    value = scale * static_cast<float>(static_cast<int32_t>(Threefry(key, {index++, 0}).first));
  }
}

}  // namespace erode
