#include <array>

#include "worker/erosion/method.h"

namespace erode {
namespace {

// Removes the first `count` of the order, so a larger fraction removes all that a smaller one does.
ERODE_VECTORIZED void Prune(const Chunk& chunk, const Permutation order, uint32_t count) {
  std::array<uint32_t, kChunkSize> ranks;
  const uint32_t begin = chunk.begin;
  const int size = chunk.size;
  uint32_t largest = 0;
  for (int i = 0; i < size; ++i) {
    ranks[i] = order.Scramble(begin + i);
    largest = std::max(largest, ranks[i]);
  }
  if (order.Settle(largest) != largest) {
    for (int i = 0; i < size; ++i) ranks[i] = order.Settle(ranks[i]);
  }
  uint32_t* __restrict removed = chunk.removed;
  for (int i = 0; i < size; ++i) removed[i] |= ranks[i] < count;
}

Selection Targets(const Selection& chosen, const Anatomy& anatomy) {
  Selection weights = chosen;
  std::erase_if(weights, [&](const auto& entry) { return anatomy.tensors[entry.first].is_bias; });
  return weights;
}

TensorEdit Edit(const EditContext& context) {
  const Permutation order(context.key_for(context.tensor.name), context.tensor.size());
  const uint32_t count = ShareOf(context.tensor.size(), context.point.doses().at("fraction"));
  return {TensorEdit::Effect::kRemoval, [=](const Chunk& chunk) { Prune(chunk, order, count); }};
}

}  // namespace

const ErosionMethod kSynapsePruning = {v1::Erosion::kSynapsePruning, Targets, Edit};

}  // namespace erode
