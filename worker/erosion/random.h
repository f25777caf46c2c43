// Random numbers as pure functions of a key and an index, so that damage is the same on any device
// and thread count. The code has no branches or library calls: the compiler vectorises it, and
// nvcc can compile it as it stands.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "worker/models/threefry.h"

namespace erode {

// ln(x) for a normal x > 0, by the series of 2 atanh(s) on a mantissa in [sqrt(1/2), sqrt(2)).
ERODE_KERNEL float Logarithm(float x) {
  const int32_t exponent = (std::bit_cast<int32_t>(x) - 0x3F3504F3) >> 23;
  const auto mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(x) - (exponent << 23));
  const float s = (mantissa - 1) / (mantissa + 1);
  const float q = s * s;
  const float series = 2 + q * (2.F / 3 + q * (2.F / 5 + q * (2.F / 7 + q * (2.F / 9))));
  return s * series + static_cast<float>(exponent) * std::numbers::ln2_v<float>;
}

struct ValuePair {
  float first;
  float second;
};

// Two independent standard normal values from 64 random bits, by the Box-Muller transform. They
// reach 6.6 standard deviations.
ERODE_KERNEL ValuePair Normals(Words bits) {
  const auto real = [](uint32_t value) { return static_cast<float>(static_cast<int32_t>(value)); };
  const float uniform = (real(bits.first >> 1) + 0.5F) * 0x1p-31F;
  const float radius = std::sqrt(-2 * Logarithm(uniform));
  // An angle within 45 degrees of the first axis; two more bits then choose the quadrant.
  const float x = (real(bits.second >> 8) - 8388607.5F) * (0x1p-24F * 1.57079633F);
  const float q = x * x;
  const float sine =
      x * (1 - q * (1.F / 6 - q * (1.F / 120 - q * (1.F / 5040 - q * (1.F / 362880)))));
  const float cosine = 1 - q * (1.F / 2 - q * (1.F / 24 - q * (1.F / 720 - q * (1.F / 40320))));
  const auto length = std::bit_cast<float>(std::bit_cast<uint32_t>(radius) ^ (bits.second << 31));
  const bool swap = (bits.second & 2) != 0;
  return {length * (swap ? sine : cosine), length * (swap ? cosine : sine)};
}

// Of variance 1: between minus and plus the square root of 3.
ERODE_KERNEL float Uniform(uint32_t bits) {
  return (static_cast<float>(static_cast<int32_t>(bits >> 8)) - 8388607.5F) *
         (0x1p-23F * std::numbers::sqrt3_v<float>);
}

// Of variance 1: between minus and plus the square root of 6. One bit gives the sign, and the
// others go through the inverse of the distribution function.
ERODE_KERNEL float Triangular(uint32_t bits) {
  const float uniform = (static_cast<float>(static_cast<int32_t>(bits >> 1)) + 0.5F) * 0x1p-31F;
  const float size = 2.44948974F * (1 - std::sqrt(uniform));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(size) ^ (bits << 31));
}

// A keyed random order of the numbers below `size`, which is at most 2^31: a Feistel network on a
// rectangle just larger than that, applied again to whatever lands outside.
class Permutation {
 public:
  Permutation(StreamKey key, uint32_t size)
      : size_(size),
        low_bits_(size < 256 ? 4 : std::bit_width(size) / 2),
        height_(size < 256 ? 16 : ((size - 1) >> low_bits_) + 1) {
    for (uint32_t round = 0; round < kRounds; ++round) keys_[round] = Threefry(key, {round, 0});
  }

  // One pass of the network. The result may be `size` or more; Settle finishes the job.
  ERODE_KERNEL uint32_t Scramble(uint32_t index) const {
    const uint32_t mask = (1U << low_bits_) - 1;
    uint32_t low = index & mask;
    uint32_t high = index >> low_bits_;
#ifndef __CUDACC__
#pragma GCC unroll 4
#endif
    for (const Words& key : keys_) {
      low = (low + (Hash(high ^ key.first) >> 16)) & mask;
      high += ((Hash(low ^ key.second) >> 16) * height_) >> 16;
      high -= high >= height_ ? height_ : 0;
    }
    return (high << low_bits_) | low;
  }

  ERODE_KERNEL uint32_t Settle(uint32_t scrambled) const {
    while (scrambled >= size_) scrambled = Scramble(scrambled);
    return scrambled;
  }

  // Where `index` stands in the order.
  ERODE_KERNEL uint32_t Rank(uint32_t index) const { return Settle(Scramble(index)); }

 private:
  // Each changes both halves.
  static constexpr uint32_t kRounds = 4;

  // The top 16 bits depend on all of the input.
  ERODE_KERNEL static uint32_t Hash(uint32_t x) {
    x *= 0x9E3779B1;
    x ^= x >> 15;
    return x * 0x85EBCA6B;
  }

  uint32_t size_;
  uint32_t low_bits_;
  uint32_t height_;
  Words keys_[kRounds];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code.
};

}  // namespace erode
