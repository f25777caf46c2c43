// What it takes to have a language model continue prompts.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace erode {

using Tokens = std::vector<int32_t>;

struct Decoding {
  // A prompt and its response must fit the model's context.
  int max_new_tokens = 0;
  // 0 is greedy.
  double temperature = 0;
  double top_p = 1;
  uint32_t seed = 0;
  // Whether a response ends with its latest token, such as an end token or a stop string's last.
  // It is asked once for each new token, with all of the response so far.
  std::function<bool(std::span<const int32_t>)> is_finished;
};

}  // namespace erode
