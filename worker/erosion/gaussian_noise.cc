#include "worker/erosion/method.h"

namespace erode {
namespace {

// Elements 2k and 2k + 1 take the two values of counter k.
ERODE_VECTORIZED void AddNoise(const Chunk& chunk, StreamKey key, float mean, float sigma) {
  float* __restrict change = chunk.change;
  const uint32_t first_pair = chunk.begin / 2;
  const size_t pairs = (chunk.size + 1) / 2;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const NormalPair normals =
        Normals(Threefry(key, {first_pair + static_cast<uint32_t>(pair), 0}));
    change[2 * pair] += mean + sigma * normals.first;
    change[2 * pair + 1] += mean + sigma * normals.second;
  }
}

Selection Targets(const Selection& chosen, const Anatomy& /*anatomy*/) { return chosen; }

TensorEdit Edit(const EditContext& context) {
  const v1::GaussianNoise& options = context.erosion.gaussian_noise();
  const double unit = options.relative() ? context.root_mean_square() : 1;
  const auto sigma = static_cast<float>(context.doses.at("sigma") * unit);
  const auto mean = static_cast<float>(options.mean());
  const StreamKey key = context.key_for(context.tensor.name);
  return {TensorEdit::Effect::kNoise,
          [=](const Chunk& chunk) { AddNoise(chunk, key, mean, sigma); }, mean, unit};
}

}  // namespace

const ErosionMethod kGaussianNoise = {v1::Erosion::kGaussianNoise, Targets, Edit};

}  // namespace erode
