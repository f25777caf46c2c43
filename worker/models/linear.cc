#include "worker/models/linear.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/relu.h>
#include <ATen/ops/silu.h>

namespace erode {
namespace {

c10::OperatorHandle Operator(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
}

bool OneDnnSupports(at::ScalarType type) {
  static const bool bf16 = Operator("mkldnn::_is_mkldnn_bf16_supported").typed<bool()>().call();
  static const bool fp16 = Operator("mkldnn::_is_mkldnn_fp16_supported").typed<bool()>().call();
  return type == at::kFloat || (type == at::kBFloat16 ? bf16 : fp16);
}

// at::linear would use MKL, which reaches under half of oneDNN's rate on AMD processors and
// cannot apply the activation while the output is still in cache.
at::Tensor OneDnnLinear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                        std::optional<Activation> activation) {
  using Scalars = c10::List<std::optional<at::Scalar>>;
  static const auto linear =
      Operator("mkldnn::_linear_pointwise")
          .typed<at::Tensor(const at::Tensor&, const at::Tensor&, const std::optional<at::Tensor>&,
                            std::string_view, Scalars, std::optional<std::string_view>)>();
  std::string_view fused = "none";
  if (activation == Activation::kGelu || activation == Activation::kGeluTanh) fused = "gelu";
  if (activation == Activation::kSilu) fused = "swish";
  const at::Tensor output =
      linear.call(input, weight, bias.defined() ? std::optional(bias) : std::nullopt, fused,
                  Scalars(), activation == Activation::kGeluTanh ? "tanh" : "none");
  // oneDNN's own ReLU would turn NaN into zero.
  return activation == Activation::kRelu ? output.relu_() : output;
}

}  // namespace

at::Tensor Linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  std::optional<Activation> activation) {
  if (input.is_cpu()) {
    if (OneDnnSupports(input.scalar_type())) return OneDnnLinear(input, weight, bias, activation);
    // Products of half-precision numbers are summed in fp32 in any case.
    return OneDnnLinear(input.to(at::kFloat), weight.to(at::kFloat),
                        bias.defined() ? bias.to(at::kFloat) : bias, activation)
        .to(input.scalar_type());
  }
  at::Tensor output = at::linear(input, weight, bias);
  if (activation == Activation::kGelu) at::gelu_(output);
  if (activation == Activation::kGeluTanh) at::gelu_(output, "tanh");
  if (activation == Activation::kSilu) at::silu_(output);
  if (activation == Activation::kRelu) at::relu_(output);
  return output;
}

}  // namespace erode
