#include "worker/erosion/synapses.h"

namespace erode {
namespace {

TensorEdit Edit(const EditContext& context) {
  return {PickSynapses(context, Action::Kind::kPruning)};
}

}  // namespace

const ErosionMethod kSynapsePruning = {v1::Erosion::kSynapsePruning, WithoutBiases, Edit,
                                       ErosionMethod::Injury::kLasts};

}  // namespace erode
