#include "worker/erosion/method.h"

namespace erode {
namespace {

Selection Targets(const Selection& chosen, const Anatomy& anatomy) {
  Selection weights = chosen;
  std::erase_if(weights, [&](const auto& entry) { return anatomy.tensors[entry.first].is_bias; });
  return weights;
}

TensorEdit Edit(const EditContext& context) {
  const Permutation order(context.key_for(context.tensor.name), context.tensor.size());
  const uint32_t count = ShareOf(context.tensor.size(), context.point.doses().at("fraction"));
  return {{.kind = Action::Kind::kPruning, .order = order, .count = count}};
}

}  // namespace

const ErosionMethod kSynapsePruning = {v1::Erosion::kSynapsePruning, Targets, Edit};

}  // namespace erode
