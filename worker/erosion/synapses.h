// What the methods that pick single weights share.
#pragma once

#include "worker/erosion/method.h"

namespace erode {

// An ErosionMethod's `targets`.
inline Selection WithoutBiases(const Selection& chosen, const Anatomy& anatomy) {
  Selection weights = chosen;
  std::erase_if(weights, [&](const auto& entry) { return anatomy.tensors[entry.first].is_bias; });
  return weights;
}

// An action on `fraction` of the tensor. A larger fraction takes all that a smaller one does.
inline Action PickSynapses(const EditContext& context, Action::Kind kind) {
  return {.kind = kind,
          .order = Permutation(context.key_for(context.tensor.name), context.tensor.size()),
          .count = ShareOf(context.tensor.size(), context.dose.fraction)};
}

}  // namespace erode
