#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "worker/models/decoding.h"

namespace erode {

// Guesses how a response goes on, supposing that it is in a loop.
class LoopDrafter {
 public:
  // Call it after each token is added to the response.
  void Observe(const Tokens& response) {
    const auto last = static_cast<int32_t>(response.size()) - 1;
    int32_t& seen = latest_[{last > 0 ? response[last - 1] : -1, response[last]}];
    if (period_ > 0 && response[last] == response[last - period_]) {
      ++streak_;
    } else {
      period_ = seen > 0 ? last - seen : 0;
      streak_ = 0;
    }
    seen = last;
  }

  // Up to `limit` tokens: as many as the loop has already foretold, so few guesses are wasted.
  Tokens Draft(const Tokens& response, int32_t limit) const {
    Tokens draft(std::min(streak_, limit));
    for (size_t i = 0; i < draft.size(); ++i) {
      draft[i] = response[response.size() - period_ + (i % period_)];
    }
    return draft;
  }

 private:
  // Where each pair of tokens last ended.
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> latest_;
  int32_t period_ = 0;
  int32_t streak_ = 0;
};

}  // namespace erode
