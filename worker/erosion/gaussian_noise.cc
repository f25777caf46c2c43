#include "worker/erosion/noise.h"

namespace erode {
namespace {

ERODE_VECTORIZED void Add(const Chunk& chunk, StreamKey key, uint32_t step, float mean,
                          float sigma) {
  AddShapedNoise(chunk, key, step, mean, sigma, Normals);
}

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.gaussian_noise()), Add);
}

}  // namespace

void AddGaussianNoise(const Chunk& chunk, StreamKey key, uint32_t step, float mean, float sigma) {
  Add(chunk, key, step, mean, sigma);
}

const ErosionMethod kGaussianNoise = {v1::Erosion::kGaussianNoise, AsChosen, Edit};

}  // namespace erode
