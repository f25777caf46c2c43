#include "worker/models/linear.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/add.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/relu.h>
#include <ATen/ops/silu.h>

namespace erode {
namespace {

constexpr int64_t kFewestSwappedRows = 4;
constexpr int64_t kMostSwappedRows = 128;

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

at::Tensor Finish(at::Tensor output, std::optional<Activation> activation) {
  if (activation == Activation::kGelu) at::gelu_(output);
  if (activation == Activation::kGeluTanh) at::gelu_(output, "tanh");
  if (activation == Activation::kSilu) at::silu_(output);
  if (activation == Activation::kRelu) at::relu_(output);
  return output;
}

at::Tensor CpuLinear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                     std::optional<Activation> activation) {
  if (!weight.is_contiguous() || input.size(0) < kFewestSwappedRows ||
      input.size(0) > kMostSwappedRows) {
    return OneDnnLinear(input, weight, bias, activation);
  }
  // oneDNN transposes a right operand that is laid out so, and reads the left one in place. With
  // few rows that takes longer than the product, so the two change sides.
  const at::Tensor product = OneDnnLinear(weight, input.contiguous(), {}, std::nullopt).t();
  at::Tensor output = product.new_empty(product.sizes());
  at::add_out(output, product, bias.defined() ? bias : product.new_zeros({}));
  return Finish(output, activation);
}

}  // namespace

at::Tensor Linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  std::optional<Activation> activation) {
  if (!input.is_cpu()) return Finish(at::linear(input, weight, bias), activation);
  if (OneDnnSupports(input.scalar_type())) return CpuLinear(input, weight, bias, activation);
  // Products of half-precision numbers are summed in fp32 in any case.
  return CpuLinear(input.to(at::kFloat), weight.to(at::kFloat),
                   bias.defined() ? bias.to(at::kFloat) : bias, activation)
      .to(input.scalar_type());
}

}  // namespace erode
