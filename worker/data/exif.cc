#include "worker/data/exif.h"

#include <algorithm>
#include <utility>

#include <absl/strings/strip.h>

namespace erode {
namespace {

constexpr std::string_view kExifMark("Exif\0\0", 6);

uint32_t OrientationOf(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  const std::string_view tiff = absl::StripPrefix(exif, kExifMark);
  const auto read = [&](size_t offset, size_t size) {
    return ReadNumber(tiff, offset, size, tiff.starts_with("MM"));
  };
  const size_t directory = read(4, 4);
  for (size_t entry = 0; entry < read(directory, 2); ++entry) {
    const size_t start = directory + 2 + (entry * kEntryBytes);
    if (read(start, 2) == kOrientationTag) return read(start + 8, 2);
  }
  return 0;
}

}  // namespace

uint32_t ReadNumber(std::string_view bytes, size_t offset, size_t size, bool big_endian) {
  if (offset + size > bytes.size()) return 0;
  uint32_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    number = (number << 8) | static_cast<uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return number;
}

std::string_view FindJpegExif(std::string_view jpeg) {
  constexpr uint32_t kFirstMarker = 0xFF00;
  constexpr uint32_t kExifMarker = 0xFFE1;
  constexpr uint32_t kScanMarker = 0xFFDA;
  for (size_t start = 2; start + 4 <= jpeg.size();) {
    const uint32_t marker = ReadNumber(jpeg, start, 2);
    const uint32_t length = ReadNumber(jpeg, start + 2, 2);
    if (marker < kFirstMarker || marker == kScanMarker || length < 2) break;
    const std::string_view segment = jpeg.substr(start + 4, length - 2);
    if (marker == kExifMarker && segment.starts_with(kExifMark)) return segment;
    start += 2 + length;
  }
  return {};
}

Picture Orient(Picture picture, std::string_view exif) {
  const uint32_t orientation = OrientationOf(exif);
  if (orientation < 2 || orientation > 8) return picture;
  const bool transposed = orientation >= 5;
  // Of the stored picture.
  const bool columns_reversed = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool rows_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture upright = picture;
  if (transposed) std::swap(upright.width, upright.height);
  auto next = upright.pixels.begin();
  for (int64_t y = 0; y < upright.height; ++y) {
    for (int64_t x = 0; x < upright.width; ++x) {
      auto [row, column] = transposed ? std::pair(x, y) : std::pair(y, x);
      if (rows_reversed) row = picture.height - 1 - row;
      if (columns_reversed) column = picture.width - 1 - column;
      next = std::copy_n(&picture.pixels[((row * picture.width) + column) * 3], 3, next);
    }
  }
  return upright;
}

}  // namespace erode
