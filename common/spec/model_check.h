// The rules for a spec's models that their fields' options cannot state.
#pragma once

#include <string>

#include <absl/status/status.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// Errors read "FIELD: CAUSE", with fields under `path`.
absl::Status CheckModel(const v1::Model& model, const std::string& path);

}  // namespace erode
