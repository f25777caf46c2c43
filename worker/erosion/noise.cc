#include "worker/erosion/noise.h"

#include <cmath>

#include <absl/strings/str_cat.h>

namespace erode {

TensorEdit NoiseEdit(const EditContext& context, const NoiseOptions& options, Action::Kind kind) {
  const Dose& dose = context.dose;
  const double unit = options.relative ? context.root_mean_square() : 1;
  const auto sigma = static_cast<float>(dose.sigma * unit / std::sqrt(dose.steps));
  const auto mean = static_cast<float>(options.mean / dose.all_steps);
  const std::string& name = context.tensor.name;
  const StreamKey key =
      context.key_for(options.redraw ? absl::StrCat(name, "/input ", context.draw) : name);
  return {{kind, key, dose.first_step, dose.steps, mean, sigma},
          static_cast<double>(mean) * dose.steps,
          unit};
}

}  // namespace erode
