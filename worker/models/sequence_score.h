#pragma once

#include <cstdint>

namespace erode {

// What a model makes of the scored tokens of one sequence.
struct SequenceScore {
  // May be NaN or -infinity.
  double log_likelihood = 0;
  // The chance that greedy decoding, breaking ties at random, would give exactly these tokens.
  double greedy = 1;
};

// Whether SequenceScore::greedy is needed. It costs a pass over the logits.
enum class Greedy : uint8_t { kSkip, kCompute };

}  // namespace erode
