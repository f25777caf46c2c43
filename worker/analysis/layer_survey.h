// Gathers the activations of many layers in memory that does not grow with their number.
#pragma once

#include <cstdint>
#include <span>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "worker/analysis/points.h"

namespace erode {

struct SurveyedLayer {
  // Its number in the model, which keys its projection.
  int block = 0;
  int64_t features = 0;
};

struct SurveyOptions {
  int64_t examples = 0;
  // A layer with more is projected to this many: each feature is added, with a random sign, to one
  // of them. That keeps inner products on average (Charikar, Chen and Farach-Colton 2002).
  int64_t max_features = 0;
  uint32_t seed = 0;
  // Layers are gathered as many at a time as fit in this; one that does not fit, alone.
  int64_t budget_bytes = int64_t{1} << 30;
};

// Takes the features of one example in one block.
using TakePoint = absl::FunctionRef<void(int block, int64_t example, const float* features)>;

// Puts all the examples through the model, and gives `take` their points in these blocks.
using RecordBlocks = absl::FunctionRef<absl::Status(std::span<const int> blocks, TakePoint take)>;

// Calls `record` once for each group of `layers`, and then `visit` with the index and the points of
// each layer in the group. The layers are in forward order, and are visited in no given one.
absl::Status SurveyLayers(std::span<const SurveyedLayer> layers, const SurveyOptions& options,
                          RecordBlocks record,
                          absl::FunctionRef<absl::Status(int index, const Points&)> visit);

// The memory in which SurveyLayers gathers points.
int64_t SurveyBytes(std::span<const SurveyedLayer> layers, const SurveyOptions& options);

}  // namespace erode
