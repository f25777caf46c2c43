#pragma once

#include <cstdint>
#include <span>

#include <ATen/core/Tensor.h>

#include "worker/models/decoding.h"

namespace erode {

// Which token of which response is being chosen. With the seed, it decides the random draw.
struct TokenPlace {
  uint32_t prompt;
  uint32_t position;
};

// A token for each row of `logits`, [places, vocabulary]. Greedy choice takes the first of equal
// logits, and NaN for the highest. A row that gives no distribution is chosen from greedily.
Tokens ChooseTokens(const at::Tensor& logits, std::span<const TokenPlace> places,
                    const Decoding& decoding);

}  // namespace erode
