// A unit with no incoming weights and no bias puts out zero, under each activation that erode has.
// So does one with batch norm, whose scale and shift count among them.
#include "worker/erosion/neurons.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  return {.action = {Action::Kind::kRemoval}, .mask = PickNeurons(context)};
}

}  // namespace

const ErosionMethod kNeuronDeactivation = {v1::Erosion::kNeuronDeactivation, IncomingWeights, Edit,
                                           ErosionMethod::Injury::kLasts};

}  // namespace erode
