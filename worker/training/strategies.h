// The ways to pick images from the pool for retraining. Each gives `count` distinct indexes, which
// is at most the size of the pool. `labels` has the class of each image in it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/models/threefry.h"

namespace erode {

// At random, with as many of each class as the count and the classes' sizes allow.
std::vector<int32_t> PickBalanced(std::span<const int32_t> labels, int count, StreamKey key);

// One after another, each with a weight of 1 / (its class's accuracy + 1e-5).
std::vector<int32_t> PickByAccuracy(std::span<const int32_t> labels,
                                    std::span<const double> accuracies, int count, StreamKey key);

// The indexes of up to `count` entropies, from the highest down. NaN is highest.
std::vector<int32_t> FindLeastCertain(std::span<const double> entropies, int count);

// The anchors take turns at picking the nearest image that is left. Each row of `distances` has
// those from one anchor to the pool's images. NaN is farthest.
std::vector<int32_t> PickNearest(const std::vector<std::vector<double>>& distances, int count);

}  // namespace erode
