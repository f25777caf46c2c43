// An image model as a folder: safetensors, and a config.json in timm's form.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"

namespace erode {

// Gives the network, at `size` if that is set, with its tensors as fp32, and its classes if the
// folder names them. config.json may be missing. What is wrong with the folder is InvalidArgument.
absl::StatusOr<v1::StoredModel> ReadImageModel(const std::filesystem::path& folder,
                                               std::optional<int> size);

// A checkpoint's config.json, by name, which ReadImageModel reads back.
std::map<std::string, std::string> DescribeImageModel(const v1::StoredModel& model);

}  // namespace erode
