#include "worker/erosion/noise.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  return NoiseEdit(context, NoiseOptions(context.erosion.triangular_noise()),
                   Action::Kind::kTriangularNoise);
}

}  // namespace

const ErosionMethod kTriangularNoise = {v1::Erosion::kTriangularNoise, AsChosen, Edit};

}  // namespace erode
