#include "worker/erosion/chunk.h"

#include <algorithm>
#include <array>

namespace erode {
namespace {

// `kind` is a constant wherever this is inlined, so the loop has no branches.
ERODE_KERNEL void AddNoiseOfKind(Action::Kind kind, const Action noise, const Chunk& chunk) {
  float* __restrict change = chunk.change;
  const uint32_t first_pair = chunk.begin / 2;
  const size_t pairs = (chunk.size + 1) / 2;
  for (uint32_t step = 0; step < noise.steps; ++step) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const ValuePair values = NoiseAt(kind, noise, step, first_pair + static_cast<uint32_t>(pair));
      change[2 * pair] += values.first;
      change[2 * pair + 1] += values.second;
    }
  }
}

ERODE_VECTORIZED void AddNoise(const Action& noise, const Chunk& chunk) {
  using enum Action::Kind;
  if (noise.kind == kGaussianNoise) AddNoiseOfKind(kGaussianNoise, noise, chunk);
  if (noise.kind == kTriangularNoise) AddNoiseOfKind(kTriangularNoise, noise, chunk);
  if (noise.kind == kUniformNoise) AddNoiseOfKind(kUniformNoise, noise, chunk);
}

using Ranks = std::array<uint32_t, kChunkSize>;

ERODE_KERNEL void FindRanks(const Chunk& chunk, const Permutation order, Ranks& ranks) {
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
}

ERODE_VECTORIZED void Prune(const Chunk chunk, const Permutation order, uint32_t count) {
  Ranks ranks;
  FindRanks(chunk, order, ranks);
  uint32_t* __restrict removed = chunk.removed;
  for (int i = 0; i < chunk.size; ++i) removed[i] |= ranks[i] < count;
}

ERODE_VECTORIZED void Decay(const Chunk chunk, const Action decay) {
  Ranks ranks;
  FindRanks(chunk, decay.order, ranks);
#pragma omp simd
  for (int i = 0; i < chunk.size; ++i) {
    const float factor = ranks[i] < decay.count ? decay.factor : 1;
    chunk.left[i] *= factor;
    chunk.change[i] *= factor;
    chunk.decayed[i] |= ranks[i] < decay.count;
  }
}

}  // namespace

void ApplyToChunk(const Action& action, const Chunk& chunk) {
  if (action.is_noise()) AddNoise(action, chunk);
  if (action.kind == Action::Kind::kPruning) Prune(chunk, action.order, action.count);
  if (action.kind == Action::Kind::kDecay) Decay(chunk, action);
}

}  // namespace erode
