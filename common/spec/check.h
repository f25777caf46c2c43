#pragma once

#include <absl/status/status.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// The widest convolution of a text CNN, in words.
inline constexpr int kMaxFilterWidth = 16;

// Checks all that can be checked without a model or the input files, and refuses fields that this
// build does not know. An error reads "FIELD: CAUSE", with a path such as grid.sigma[1].
absl::Status CheckSpec(v1::SweepSpec spec);

// Refuses a sweep of more than kMaxRuns.
absl::Status CheckRunCount(double runs);

}  // namespace erode
