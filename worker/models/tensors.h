// Small steps between plain C++ and LibTorch.
#pragma once

#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "erode/v1/spec.pb.h"

namespace erode {

inline at::ScalarType ScalarTypeOf(v1::Dtype dtype) {
  if (dtype == v1::DTYPE_BF16) return at::kBFloat16;
  return dtype == v1::DTYPE_FP16 ? at::kHalf : at::kFloat;
}

// A copy of `values` as a vector of `type` on `device`.
template <typename T>
at::Tensor ToTensor(const std::vector<T>& values, at::Device device, at::ScalarType type) {
  return at::from_blob(const_cast<T*>(values.data()), {std::ssize(values)},
                       c10::CppTypeToScalarType<T>::value)
      .to(device, type, /*non_blocking=*/false, /*copy=*/true);
}

inline at::Tensor ToIndexes(const std::vector<int32_t>& values, at::Device device) {
  return ToTensor(values, device, at::kLong);
}

// A constant of a batch that every block reads, on whichever device the block is. Blocks come in
// order, so only the latest copy is kept.
class Roaming {
 public:
  Roaming() = default;
  explicit Roaming(at::Tensor tensor) : original_(std::move(tensor)), copy_(original_) {}

  // Of indexes.
  explicit Roaming(const std::vector<int32_t>& values) : Roaming(ToIndexes(values, at::kCPU)) {}

  bool defined() const { return original_.defined(); }

  // On the device of `other`.
  const at::Tensor& Beside(const at::Tensor& other) const {
    if (copy_.device() != other.device()) copy_ = original_.to(other.device());
    return copy_;
  }

 private:
  at::Tensor original_;
  mutable at::Tensor copy_;
};

}  // namespace erode
