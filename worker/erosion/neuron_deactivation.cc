// A unit with no incoming weights and no bias puts out zero, under each activation that erode has.
#include <set>

#include "worker/erosion/axis_mask.h"
#include "worker/erosion/method.h"

namespace erode {
namespace {

// Choosing any tensor that feeds a layer of units chooses all that do.
Selection Targets(const Selection& chosen, const Anatomy& anatomy) {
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

TensorEdit Edit(const EditContext& context) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Targets takes only such tensors.
  const TensorInfo::Neurons& neurons = *context.tensor.neurons;
  const int64_t units = context.tensor.shape[neurons.axis];
  const Permutation order(context.key_for(neurons.layer), units);
  const uint32_t count = ShareOf(units, context.doses.at("fraction"));
  AxisMask dead(context.tensor, neurons.axis);
  for (uint32_t unit = 0; unit < units; ++unit) {
    if (order.Rank(unit) < count) dead.Mark(unit);
  }
  return {TensorEdit::Effect::kRemoval, [dead = std::move(dead)](const Chunk& chunk) {
            dead.AddTo(chunk.begin, chunk.size, chunk.removed);
          }};
}

}  // namespace

const ErosionMethod kNeuronDeactivation = {v1::Erosion::kNeuronDeactivation, Targets, Edit};

}  // namespace erode
