// What erosions do to weights, as plain data and pure functions that the CPU's loops and the GPU's
// kernel share.
#pragma once

#include <cstdint>

#include "worker/erosion/random.h"

namespace erode {

// What it does to a weight depends on the weight's index alone.
struct Action {
  enum class Kind : uint8_t {
    kGaussianNoise,
    kTriangularNoise,
    kUniformNoise,
    // Removes the first `count` of `order`, so a larger count removes all that a smaller one does.
    kPruning,
    // Multiplies the same by `factor`, with any noise that they have had.
    kDecay,
    // Removes what the edit marks.
    kRemoval,
  };

  ERODE_KERNEL bool is_noise() const { return kind < Kind::kPruning; }

  Kind kind;
  // Each step of a noise adds mean + sigma * (an independent value of variance 1).
  StreamKey key = {};
  uint32_t first_step = 0;
  uint32_t steps = 0;
  float mean = 0;
  float sigma = 0;
  Permutation order = {{}, 1};
  uint32_t count = 0;
  float factor = 1;
};

// What one of a noise's steps adds to weights 2 * `pair` and 2 * `pair` + 1.
ERODE_KERNEL ValuePair NoiseAt(Action::Kind kind, const Action& noise, uint32_t step,
                               uint32_t pair) {
  const Words bits = Threefry(noise.key, {pair, noise.first_step + step});
  ValuePair values{Uniform(bits.first), Uniform(bits.second)};
  if (kind == Action::Kind::kGaussianNoise) values = Normals(bits);
  if (kind == Action::Kind::kTriangularNoise) {
    values = {Triangular(bits.first), Triangular(bits.second)};
  }
  return {noise.mean + noise.sigma * values.first, noise.mean + noise.sigma * values.second};
}

// A weight after all its edits, of which noise and decay have taken it to `moved`. What was removed
// stays zero through later noise.
ERODE_KERNEL float Edited(float weight, float moved, bool removed, bool in_scope) {
  const float edited = removed ? 0 : moved;
  return in_scope ? edited : weight;
}

// What a tensor's edits amount to.
struct Effects {
  // Some weights are removed or decay.
  bool injures = false;
  bool decays = false;
  bool focuses = false;
  bool noise_everywhere = false;
  // Of the noise that is everywhere.
  float mean = 0;
  // 0 without noise.
  double sigma_unit = 0;
};

}  // namespace erode
