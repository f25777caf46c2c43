#include "worker/erosion/noise.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace erode {

TensorEdit NoiseEdit(const EditContext& context, const NoiseOptions& options, Action::Kind kind) {
  const uint32_t taken = std::max(context.point.step(), 1U);
  const double unit = options.relative ? context.root_mean_square() : 1;
  const auto sigma =
      static_cast<float>(context.point.doses().at("sigma") * unit / std::sqrt(taken));
  const auto mean = static_cast<float>(options.mean / std::max(context.point.method().steps(), 1U));
  const std::string& name = context.tensor.name;
  const StreamKey key =
      context.key_for(options.redraw ? absl::StrCat(name, "/input ", context.draw) : name);
  return {{kind, key, taken, mean, sigma}, static_cast<double>(mean) * taken, unit};
}

}  // namespace erode
