// Actions on the CPU, as vectorised loops.
#pragma once

#include <cstdint>

#include "worker/erosion/action.h"

namespace erode {

// Tensors are damaged in pieces that fit the fastest cache.
inline constexpr int kChunkSize = 2048;

// Elements `begin` to `begin + size` of a tensor. `begin` is a multiple of kChunkSize, and the
// arrays have room for that many.
struct Chunk {
  uint32_t begin;
  int size;
  float* change;
  uint32_t* removed;
  // Only a decay uses these: what is left of the weights, and which of them it has taken.
  float* left;
  uint32_t* decayed;
};

// Adds a noise to the chunk's changes, flags what a pruning removes, or lets weights decay.
void ApplyToChunk(const Action& action, const Chunk& chunk);

}  // namespace erode
