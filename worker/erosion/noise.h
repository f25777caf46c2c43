// What the methods that add noise share.
#pragma once

#include <cstdint>

#include "worker/erosion/method.h"

namespace erode {

// Adds mean + sigma * (a value of variance 1) to each change of the chunk. The values of different
// steps are independent.
using NoiseKernel = void (*)(const Chunk& chunk, StreamKey key, uint32_t step, float mean,
                             float sigma);

void AddGaussianNoise(const Chunk& chunk, StreamKey key, uint32_t step, float mean, float sigma);

// The body of a NoiseKernel. Elements 2k and 2k + 1 take the two values that `shape` makes of the
// 64 bits of counter k.
template <typename Shape>
ERODE_KERNEL void AddShapedNoise(const Chunk& chunk, StreamKey key, uint32_t step, float mean,
                                 float sigma, Shape shape) {
  float* __restrict change = chunk.change;
  const uint32_t first_pair = chunk.begin / 2;
  const size_t pairs = (chunk.size + 1) / 2;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const ValuePair values = shape(Threefry(key, {first_pair + static_cast<uint32_t>(pair), step}));
    change[2 * pair] += mean + sigma * values.first;
    change[2 * pair + 1] += mean + sigma * values.second;
  }
}

struct NoiseOptions {
  // Reads the message of any of these methods.
  template <typename Message>
  explicit NoiseOptions(const Message& message)
      : mean(message.mean()),
        relative(message.relative()),
        redraw(message.redraw() == v1::REDRAW_PROMPT) {}

  double mean;
  bool relative;
  bool redraw;
};

// The noise of all the steps so far.
TensorEdit NoiseEdit(const EditContext& context, const NoiseOptions& options, NoiseKernel kernel);

// An ErosionMethod's `targets`, for one that damages just what is chosen.
inline Selection AsChosen(const Selection& chosen, const Anatomy& /*anatomy*/) { return chosen; }

}  // namespace erode
