#include "worker/erosion/noise.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.uniform_noise()),
                   Action::Kind::kUniformNoise);
}

}  // namespace

const ErosionMethod kUniformNoise = {v1::Erosion::kUniformNoise, AsChosen, Edit};

}  // namespace erode
