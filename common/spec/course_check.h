// The rules for a spec's stages and retraining that their fields' options cannot state.
#pragma once

#include <absl/status/status.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// The rules without which the grid's runs cannot be counted. Errors read "FIELD: CAUSE".
absl::Status CheckCourses(const v1::Grid& grid);

// The others, for a grid whose runs are within the limit.
absl::Status CheckRetraining(const v1::SweepSpec& spec);

}  // namespace erode
