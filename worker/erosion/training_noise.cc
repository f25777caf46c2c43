// The trainer applies this after each step of the optimiser, with the step's number as the draw.
#include "worker/erosion/noise.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  v1::GaussianNoise noise;
  noise.set_mean(context.erosion.training_noise().mean());
  noise.set_relative(context.erosion.training_noise().relative());
  noise.set_redraw(v1::REDRAW_PROMPT);
  return NoiseEdit(context, NoiseOptions(noise), Action::Kind::kGaussianNoise);
}

}  // namespace

const ErosionMethod kTrainingNoise = {v1::Erosion::kTrainingNoise, AsChosen, Edit};

}  // namespace erode
