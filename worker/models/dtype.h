// The floating-point types of weights, and conversion of runs of them to and from float.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "erode/v1/spec.pb.h"

namespace erode {

struct DtypeTraits {
  size_t bytes;
  std::string_view spec_name;
  std::string_view safetensors_name;
  std::string_view torch_name;
};

const DtypeTraits& TraitsOf(v1::Dtype dtype);

// Reads values.size() numbers from `bytes`, which need not be aligned.
void Widen(v1::Dtype dtype, const std::byte* bytes, std::span<float> values);

// Writes the values, rounded to nearest.
void Narrow(v1::Dtype dtype, std::span<const float> values, std::byte* bytes);

// Replaces each value with the nearest that `dtype` can hold.
void RoundTo(v1::Dtype dtype, std::span<float> values);

}  // namespace erode
