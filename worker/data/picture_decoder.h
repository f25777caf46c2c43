#pragma once

#include <string_view>

#include <absl/status/statusor.h>

#include "worker/pipelines/inputs.h"

namespace erode {

// Tells the format by the content, and turns the picture as its EXIF orientation says. Alpha, gamma
// and colour profiles are ignored. What is wrong with the bytes is InvalidArgument.
absl::StatusOr<Picture> DecodePngOrJpeg(std::string_view bytes);

}  // namespace erode
