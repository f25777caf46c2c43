#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/models/anatomy.h"

namespace erode {

// For each tensor of the anatomy, the index of its device. Each device gets a run of whole blocks,
// whose share of the weights is its share of the `capacities` to within one block. What comes
// before the first block counts as a block, and so does what comes after the last.
std::vector<int> PlaceTensors(const Anatomy& anatomy, std::span<const int64_t> capacities);

}  // namespace erode
