#include "tests/worker/simulated_devices.h"

#include <torch/library.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace erode {
namespace {

std::array<int64_t, kSimulatedDeviceCount> held_bytes;
int64_t peak_bytes = 0;

bool IsSimulated(const at::Tensor& tensor) { return tensor.defined() && tensor.is_privateuseone(); }

// The same memory, as a tensor on `device`. `bytes` count as held there while it lives.
at::Tensor Relabel(const at::Tensor& tensor, at::Device device, int64_t bytes = 0) {
  if (bytes > 0) held_bytes.at(device.index()) += bytes;
  peak_bytes = std::max(peak_bytes, std::reduce(held_bytes.begin(), held_bytes.end()));
  const auto release = [tensor, device, bytes](void* /*data*/) {
    if (bytes > 0) held_bytes[device.index()] -= bytes;
  };
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), release,
                       at::device(device).dtype(tensor.dtype()), device);
}

at::Tensor OnHost(const at::Tensor& tensor) {
  return IsSimulated(tensor) ? Relabel(tensor, at::kCPU) : tensor;
}

// One operation, done by the CPU on the same memory.
class Call {
 public:
  explicit Call(const c10::OperatorHandle& op) : op_(op) {}

  void Run(torch::jit::Stack& stack) {
    const c10::FunctionSchema& schema = op_.schema();
    for (c10::IValue& argument : std::span(stack).last(schema.arguments().size())) {
      if (argument.isTensor()) {
        argument = Lower(argument.toTensor());
      } else if (argument.isTensorList()) {
        std::vector<at::Tensor> tensors = argument.toTensorVector();
        for (at::Tensor& tensor : tensors) tensor = Lower(tensor);
        argument = tensors;
      } else if (argument.isDevice()) {
        Meet(argument.toDevice());
        argument = at::Device(at::kCPU);
      }
    }
    op_.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    for (size_t i = 0; c10::IValue& result : std::span(stack).last(schema.returns().size())) {
      const bool is_view = schema.returns()[i++].alias_info() != nullptr;
      if (!result.isTensor() || !result.toTensor().defined()) continue;
      result = Raise(result.toTensor(), is_view);
    }
  }

 private:
  void Meet(at::Device device) {
    TORCH_CHECK(device_.value_or(device) == device, op_.schema().name(), " got tensors on both ",
                device_.value_or(device), " and ", device);
    device_ = device;
  }

  at::Tensor Lower(const at::Tensor& tensor) {
    // Numbers come as CPU tensors with no dimensions.
    if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return tensor;
    Meet(tensor.device());
    // An output may come with no elements, for the operation to resize.
    const at::Tensor lowered =
        tensor.numel() == 0 ? at::empty(tensor.sizes(), tensor.dtype()) : OnHost(tensor);
    return lowered_.emplace_back(tensor, lowered).second;
  }

  at::Tensor Raise(const at::Tensor& tensor, bool is_view) const {
    for (const auto& [original, lowered] : lowered_) {
      if (!tensor.is_same(lowered)) continue;
      if (original.sizes() != tensor.sizes()) {
        original.getIntrusivePtr()->shallow_copy_from(
            Relabel(tensor, original.device(), tensor.nbytes()).getIntrusivePtr());
      }
      return original;
    }
    return Relabel(tensor, device_.value_or(at::kCPU), is_view ? 0 : tensor.nbytes());
  }

  const c10::OperatorHandle& op_;
  std::optional<at::Device> device_;
  std::vector<std::pair<at::Tensor, at::Tensor>> lowered_;
};

void RunOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack) { Call(op).Run(*stack); }

// The one operation that may cross devices.
at::Tensor& Copy(at::Tensor& to, const at::Tensor& from, bool /*non_blocking*/) {
  OnHost(to).copy_(OnHost(from));
  return to;
}

// Autograd asks for streams and events. All work here is done at once, so they do nothing.
struct Guard : c10::impl::NoOpDeviceGuardImpl<at::kPrivateUse1> {
  c10::DeviceIndex deviceCount() const noexcept override { return kSimulatedDeviceCount; }
  c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*device*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
};

}  // namespace

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  static const Guard guard;
  const c10::impl::DeviceGuardImplRegistrar registrar(at::kPrivateUse1, &guard);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&RunOnHost>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("copy_", Copy);
  // For a device that they do not know, these would throw before they fell back.
  for (const char* name : {"convolution", "convolution_backward"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&RunOnHost>());
  }
}

void AllowSimulatedAutograd() {
  if (at::isPrivateUse1HooksRegistered()) return;
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  c10::register_privateuse1_backend("privateuseone");
}

int64_t SimulatedBytes(int device) { return held_bytes.at(device); }

int64_t TakeSimulatedPeakBytes() { return std::exchange(peak_bytes, 0); }

}  // namespace erode
