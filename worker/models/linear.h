#pragma once

#include <optional>

#include <ATen/core/Tensor.h>

#include "worker/models/decoder_config.h"

namespace erode {

// activation(input · weightᵀ + bias), for input [rows, inputs] and weight [outputs, inputs], which
// may be a transposed view. `bias` may be undefined.
at::Tensor Linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias = {},
                  std::optional<Activation> activation = std::nullopt);

}  // namespace erode
