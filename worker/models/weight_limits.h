// How large a model that workers train may be. A blob holds 1 GiB.
#pragma once

#include <cstdint>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/anatomy.h"

namespace erode {

// With Adam's moments, they must fit one blob.
inline constexpr int64_t kMaxTextWeights = 80'000'000;
// They must fit one blob, and with their velocities, one message.
inline constexpr int64_t kMaxImageWeights = 200'000'000;

inline absl::Status CheckWeightCount(const Anatomy& anatomy, int64_t limit) {
  const int64_t weights = anatomy.CountWeights();
  if (weights <= limit) return absl::OkStatus();
  return BadInput("has ", Count(weights, "weight"), "; the limit is ", Count(limit, "weight"));
}

}  // namespace erode
