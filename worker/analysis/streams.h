#pragma once

#include <cstdint>

#include "worker/models/threefry.h"

namespace erode {

// What an analysis draws random numbers for.
enum class Draw : uint8_t { kClasses, kExamples, kDirections, kShuffle, kSketch };

// A stream of its own for each purpose, and for each class or layer.
inline StreamKey StreamFor(uint32_t seed, Draw purpose, int64_t index = 0) {
  return Threefry({seed, static_cast<uint32_t>(purpose)}, {static_cast<uint32_t>(index), 0});
}

}  // namespace erode
