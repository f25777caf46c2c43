#include "worker/erosion/neurons.h"
#include "worker/erosion/noise.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  TensorEdit edit =
      NoiseEdit(context, NoiseOptions(context.erosion.focal_noise()), Action::Kind::kGaussianNoise);
  edit.mask = PickNeurons(context);
  return edit;
}

}  // namespace

const ErosionMethod kFocalNoise = {v1::Erosion::kFocalNoise, IncomingWeights, Edit};

}  // namespace erode
