#include "worker/erosion/noise.h"

namespace erode {
namespace {

// Between minus and plus the square root of 6: one bit gives the sign, and the others go through
// the inverse of the distribution function.
ERODE_KERNEL float Triangular(uint32_t bits) {
  const float uniform = (static_cast<float>(static_cast<int32_t>(bits >> 1)) + 0.5F) * 0x1p-31F;
  const float size = 2.44948974F * (1 - std::sqrt(uniform));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(size) ^ (bits << 31));
}

ERODE_KERNEL ValuePair Both(Words bits) {
  return {Triangular(bits.first), Triangular(bits.second)};
}

ERODE_VECTORIZED void Add(const Chunk& chunk, StreamKey key, uint32_t step, float mean,
                          float sigma) {
  AddShapedNoise(chunk, key, step, mean, sigma, Both);
}

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.triangular_noise()), Add);
}

}  // namespace

const ErosionMethod kTriangularNoise = {v1::Erosion::kTriangularNoise, AsChosen, Edit};

}  // namespace erode
