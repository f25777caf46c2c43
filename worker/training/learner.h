#pragma once

#include <cstdint>
#include <span>

#include "worker/erosion/random.h"
#include "worker/models/class_scores.h"
#include "worker/training/adam.h"

namespace erode {

// What an architecture provides to be trained on a dataset. It keeps nothing from one call to the
// next that affects a result, and no result depends on the number of threads.
class Learner {
 public:
  virtual ~Learner() = default;

  virtual const Anatomy& anatomy() const = 0;

  // The number of training examples.
  virtual int32_t examples() const = 0;

  // The tensor starts out uniform between minus and plus this.
  virtual float InitialBound(int tensor) const = 0;

  // Takes one step on the training examples with these indexes, and adds to `tally` how the model
  // did on them. `key` is for this step's random numbers.
  virtual void Step(std::span<const int32_t> batch, StreamKey key, Adam& adam,
                    ClassTally& tally) = 0;

  // How the model does on the held-out examples. `adam` is settled.
  virtual ClassTally Test(Adam& adam) = 0;
};

}  // namespace erode
