#include "worker/erosion/noise.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.gaussian_noise()),
                   Action::Kind::kGaussianNoise);
}

}  // namespace

const ErosionMethod kGaussianNoise = {v1::Erosion::kGaussianNoise, AsChosen, Edit};

}  // namespace erode
