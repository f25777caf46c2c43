#include "worker/erosion/neurons.h"
#include "worker/erosion/noise.h"

namespace erode {
namespace {

Selection Targets(const Selection& chosen, const Anatomy& anatomy) {
  Selection incoming = IncomingWeights(chosen, anatomy);
  std::erase_if(incoming, [&](const auto& entry) {
    return anatomy.tensors[entry.first].part == Part::kNorm && !chosen.contains(entry.first);
  });
  return incoming;
}

TensorEdit Edit(const EditContext& context) {
  TensorEdit edit =
      NoiseEdit(context, NoiseOptions(context.erosion.focal_noise()), Action::Kind::kGaussianNoise);
  edit.mask = PickNeurons(context);
  return edit;
}

}  // namespace

const ErosionMethod kFocalNoise = {v1::Erosion::kFocalNoise, Targets, Edit};

}  // namespace erode
