#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <absl/status/status.h>

#include "erode/v1/training.pb.h"
#include "worker/models/aligned_vector.h"
#include "worker/models/anatomy.h"

namespace erode {

// A model's weights, and Adam (Kingma and Ba 2015) on them with PyTorch's constants.
//
// Momentum goes on moving a weight through steps in which it has no gradient. For the rows of an
// embedding those steps are put off until the row is next read, and give what dense Adam would,
// within rounding. Threads may work on different weights at once.
class Adam {
 public:
  // The weights start at zero.
  Adam(const Anatomy& anatomy, double learning_rate);

  // An embedding's rows may be behind, until CatchUp or Settle.
  std::span<float> weights(int tensor) { return parameters_[tensor].weights; }

  // Brings a row of an embedding up to the latest step.
  void CatchUp(int tensor, int64_t row);
  // Does so for every row.
  void Settle();

  // Begins a step. Each weight must then be updated once, except in embeddings.
  void Advance();
  int64_t steps() const { return steps_; }

  // Updates the weights from index `first` on. In an embedding they must be one row, which was up
  // to date before Advance.
  void Update(int tensor, int64_t first, std::span<const float> gradient);

  // Settles, and writes or reads all that later steps depend on.
  void Save(v1::TrainingState& state);
  absl::Status Restore(const v1::TrainingState& state);

  // What a step multiplies the mean, and the root of the mean square, by.
  struct Factors {
    float mean;
    float root;
  };

 private:
  struct Parameter {
    AlignedVector<float> weights;
    AlignedVector<float> mean;
    AlignedVector<float> mean_square;
    // Only for an embedding: how many of `recent_` each row has taken.
    std::vector<int32_t> taken;
    int64_t row_size = 0;
  };

  const double learning_rate_;
  std::vector<Parameter> parameters_;
  int64_t steps_ = 0;
  // Of the steps since Settle.
  std::vector<Factors> recent_;
};

}  // namespace erode
