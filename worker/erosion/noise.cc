#include "worker/erosion/noise.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace erode {

TensorEdit NoiseEdit(const EditContext& context, const NoiseOptions& options, NoiseKernel kernel) {
  const uint32_t taken = std::max(context.point.step(), 1U);
  const double unit = options.relative ? context.root_mean_square() : 1;
  const auto sigma =
      static_cast<float>(context.point.doses().at("sigma") * unit / std::sqrt(taken));
  const auto mean = static_cast<float>(options.mean / std::max(context.point.method().steps(), 1U));
  const std::string& name = context.tensor.name;
  const StreamKey key =
      context.key_for(options.redraw ? absl::StrCat(name, "/input ", context.draw) : name);
  const auto apply = [=](const Chunk& chunk) {
    for (uint32_t step = 0; step < taken; ++step) kernel(chunk, key, step, mean, sigma);
  };
  return {TensorEdit::Effect::kNoise, apply, static_cast<double>(mean) * taken, unit};
}

}  // namespace erode
