#include <numbers>

#include "worker/erosion/noise.h"

namespace erode {
namespace {

// Between minus and plus the square root of 3.
ERODE_KERNEL float Uniform(uint32_t bits) {
  return (static_cast<float>(static_cast<int32_t>(bits >> 8)) - 8388607.5F) *
         (0x1p-23F * std::numbers::sqrt3_v<float>);
}

ERODE_KERNEL ValuePair Both(Words bits) { return {Uniform(bits.first), Uniform(bits.second)}; }

ERODE_VECTORIZED void Add(const Chunk& chunk, StreamKey key, uint32_t step, float mean,
                          float sigma) {
  AddShapedNoise(chunk, key, step, mean, sigma, Both);
}

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.uniform_noise()), Add);
}

}  // namespace

const ErosionMethod kUniformNoise = {v1::Erosion::kUniformNoise, AsChosen, Edit};

}  // namespace erode
