#pragma once

#include <ATen/core/Tensor.h>

#include "worker/erosion/rewrite.h"

namespace erode {

// RewriteTensor for an `output` that is not on the CPU, with the same bits. The pristine values
// cross to the device a piece at a time, and the damage is generated there.
DamageTally RewriteOnDevice(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                            const AxisMask* scope, const at::Tensor& output);

}  // namespace erode
