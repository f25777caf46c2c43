// The rules for a spec's models that their fields' options cannot state.
#pragma once

#include <cstdint>
#include <string>

#include <absl/status/status.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// Whether a model of a checked spec classifies images.
bool IsImageModel(const v1::Model& model);

// Before and after any pruning. `training` has its defaults filled in.
uint32_t TotalEpochs(const v1::Training& training);

// Errors read "FIELD: CAUSE", with fields under `path`.
absl::Status CheckModel(const v1::Model& model, const std::string& path);

}  // namespace erode
