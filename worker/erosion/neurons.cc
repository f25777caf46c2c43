#include "worker/erosion/neurons.h"

#include <set>

namespace erode {

Selection IncomingWeights(const Selection& chosen, const Anatomy& anatomy) {
  std::set<std::string> layers;
  for (const auto& [index, heads] : chosen) {
    if (const auto& neurons = anatomy.tensors[index].neurons) layers.insert(neurons->layer);
  }
  Selection incoming;
  for (int index = 0; index < std::ssize(anatomy.tensors); ++index) {
    const auto& neurons = anatomy.tensors[index].neurons;
    if (neurons.has_value() && layers.contains(neurons->layer)) incoming.try_emplace(index);
  }
  return incoming;
}

AxisMask PickNeurons(const EditContext& context) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): IncomingWeights has only such tensors.
  const TensorInfo::Neurons& neurons = *context.tensor.neurons;
  const auto units = static_cast<uint32_t>(context.tensor.shape[neurons.axis]);
  const Permutation order(context.key_for(neurons.layer), units);
  const uint32_t count = ShareOf(units, context.dose.fraction);
  AxisMask picked(context.tensor, neurons.axis);
  for (uint32_t unit = 0; unit < units; ++unit) {
    if (order.Rank(unit) < count) picked.Mark(unit);
  }
  return picked;
}

}  // namespace erode
