#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <absl/status/statusor.h>

#include "worker/erosion/damage.h"
#include "worker/models/model_folder.h"

namespace erode {

// Writes the very weights that a run in `dtype` computes with to model.safetensors, one tensor at
// a time, and `files` by name beside it. `folder` must be missing or empty. config.json is written
// last, so a folder left unfinished does not load.
absl::Status WriteCheckpoint(const Model& model, const Damage& damage, v1::Dtype dtype,
                             const std::map<std::string, std::string>& files,
                             const std::filesystem::path& folder);

// The files with which transformers loads such a checkpoint of `model`.
absl::StatusOr<std::map<std::string, std::string>> DescribeFolder(const ModelFolder& model,
                                                                  v1::Dtype dtype);

}  // namespace erode
