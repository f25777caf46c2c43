#include "worker/erosion/synapses.h"

namespace erode {
namespace {

constexpr double kDefaultFactor = 0.5;

TensorEdit Edit(const EditContext& context) {
  const v1::SynapticDecay& options = context.erosion.synaptic_decay();
  Action decay = PickSynapses(context, Action::Kind::kDecay);
  decay.factor = static_cast<float>(options.has_factor() ? options.factor() : kDefaultFactor);
  return {decay};
}

}  // namespace

const ErosionMethod kSynapticDecay = {v1::Erosion::kSynapticDecay, WithoutBiases, Edit,
                                      ErosionMethod::Injury::kWorsens};

}  // namespace erode
