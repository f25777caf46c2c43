// The one EXIF tag that changes what a picture shows.
#pragma once

#include <cstdint>
#include <string_view>

#include "worker/pipelines/inputs.h"

namespace erode {

// The whole number of `size` bytes at `offset`, or 0 if they are not all there.
uint32_t ReadNumber(std::string_view bytes, size_t offset, size_t size, bool big_endian = true);

// The EXIF data of a JPEG, or nothing.
std::string_view FindJpegExif(std::string_view jpeg);

// Turns a picture upright. If `exif` gives no sound orientation, it is left as it is.
Picture Orient(Picture picture, std::string_view exif);

}  // namespace erode
