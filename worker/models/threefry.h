// Random bits as a pure function of a key and a counter.
#pragma once

#include <cstdint>

#include "worker/models/kernel.h"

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

}  // namespace erode
