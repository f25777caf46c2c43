#pragma once

#include <filesystem>

#include <absl/status/status.h>

#include "worker/erosion/damage.h"
#include "worker/models/model_folder.h"

namespace erode {

// Writes the damaged model as a folder that transformers loads, with the very weights that a run
// in `dtype` computes with. It holds one tensor in memory at a time. `folder` must be missing or
// empty; config.json is written last, so a folder left unfinished does not load.
absl::Status WriteCheckpoint(const ModelFolder& model, const Damage& damage, v1::Dtype dtype,
                             const std::filesystem::path& folder);

}  // namespace erode
