#include "worker/models/dtype.h"

#include <cstring>

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

namespace erode {
namespace {

template <typename Half>
void WidenFrom(const std::byte* bytes, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    Half half;
    std::memcpy(&half.x, bytes + (i * sizeof half), sizeof half);
    values[i] = half;
  }
}

template <typename Half>
void NarrowTo(std::span<const float> values, std::byte* bytes) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Half half = values[i];
    std::memcpy(bytes + (i * sizeof half), &half.x, sizeof half);
  }
}

template <typename Half>
void RoundThrough(std::span<float> values) {
  for (float& value : values) value = Half(value);
}

}  // namespace

const DtypeTraits& TraitsOf(v1::Dtype dtype) {
  static constexpr DtypeTraits kFp32{4, "fp32", "F32", "float32"};
  static constexpr DtypeTraits kBf16{2, "bf16", "BF16", "bfloat16"};
  static constexpr DtypeTraits kFp16{2, "fp16", "F16", "float16"};
  if (dtype == v1::DTYPE_BF16) return kBf16;
  return dtype == v1::DTYPE_FP16 ? kFp16 : kFp32;
}

void Widen(v1::Dtype dtype, const std::byte* bytes, std::span<float> values) {
  if (dtype == v1::DTYPE_BF16) {
    WidenFrom<c10::BFloat16>(bytes, values);
  } else if (dtype == v1::DTYPE_FP16) {
    WidenFrom<c10::Half>(bytes, values);
  } else {
    std::memcpy(values.data(), bytes, values.size_bytes());
  }
}

void Narrow(v1::Dtype dtype, std::span<const float> values, std::byte* bytes) {
  if (dtype == v1::DTYPE_BF16) {
    NarrowTo<c10::BFloat16>(values, bytes);
  } else if (dtype == v1::DTYPE_FP16) {
    NarrowTo<c10::Half>(values, bytes);
  } else {
    std::memcpy(bytes, values.data(), values.size_bytes());
  }
}

void RoundTo(v1::Dtype dtype, std::span<float> values) {
  if (dtype == v1::DTYPE_BF16) RoundThrough<c10::BFloat16>(values);
  if (dtype == v1::DTYPE_FP16) RoundThrough<c10::Half>(values);
}

}  // namespace erode
