// Random numbers as pure functions of a key and an index, so that damage is the same on any device
// and thread count. The code has no branches or library calls: the compiler vectorises it, and
// nvcc can compile it as it stands.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ERODE_KERNEL __host__ __device__ __forceinline__
#else
#define ERODE_KERNEL [[gnu::always_inline]] inline
#endif

// Compiles a loop for each vector width, and picks one when the program starts.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define ERODE_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define ERODE_VECTORIZED
#endif

namespace erode {

struct Words {
  uint32_t first;
  uint32_t second;
};

// Names a stream of random numbers.
using StreamKey = Words;

// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw 2011).
ERODE_KERNEL Words Threefry(StreamKey key, Words counter) {
  const uint32_t third = key.first ^ key.second ^ 0x1BD11BDA;
  uint32_t a = counter.first + key.first;
  uint32_t b = counter.second + key.second;
  const auto mix = [&](int rotation) {
    a += b;
    b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
  };
  const auto group = [&](uint32_t number, uint32_t key_a, uint32_t key_b) {
    const bool odd = number % 2 == 1;
    mix(odd ? 13 : 17);
    mix(odd ? 15 : 29);
    mix(odd ? 26 : 16);
    mix(odd ? 6 : 24);
    a += key_a;
    b += key_b + number;
  };
  group(1, key.second, third);
  group(2, third, key.first);
  group(3, key.first, key.second);
  group(4, key.second, third);
  group(5, third, key.first);
  return {a, b};
}

// ln(x) for a normal x > 0, by the series of 2 atanh(s) on a mantissa in [sqrt(1/2), sqrt(2)).
ERODE_KERNEL float Logarithm(float x) {
  const int32_t exponent = (std::bit_cast<int32_t>(x) - 0x3F3504F3) >> 23;
  const auto mantissa = std::bit_cast<float>(std::bit_cast<int32_t>(x) - (exponent << 23));
  const float s = (mantissa - 1) / (mantissa + 1);
  const float q = s * s;
  const float series = 2 + q * (2.F / 3 + q * (2.F / 5 + q * (2.F / 7 + q * (2.F / 9))));
  // NOLINTNEXTLINE(modernize-use-std-numbers): std::numbers is not for device code.
  return s * series + static_cast<float>(exponent) * 0.69314718F;
}

struct NormalPair {
  float first;
  float second;
};

// Two independent standard normal values from 64 random bits, by the Box-Muller transform. They
// reach 6.6 standard deviations.
ERODE_KERNEL NormalPair Normals(Words bits) {
  const auto real = [](uint32_t value) { return static_cast<float>(static_cast<int32_t>(value)); };
  const float uniform = (real(bits.first >> 1) + 0.5F) * 0x1p-31F;
  const float radius = std::sqrt(-2 * Logarithm(uniform));
  // An angle within 45 degrees of the first axis; two more bits then choose the quadrant.
  const float x = (real(bits.second >> 8) - 8388607.5F) * (0x1p-24F * 1.57079633F);
  const float q = x * x;
  const float sine =
      x * (1 - q * (1.F / 6 - q * (1.F / 120 - q * (1.F / 5040 - q * (1.F / 362880)))));
  const float cosine = 1 - q * (1.F / 2 - q * (1.F / 24 - q * (1.F / 720 - q * (1.F / 40320))));
  const float length = std::bit_cast<float>(std::bit_cast<uint32_t>(radius) ^ (bits.second << 31));
  const bool swap = (bits.second & 2) != 0;
  return {length * (swap ? sine : cosine), length * (swap ? cosine : sine)};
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
#pragma GCC unroll 4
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
