#include "worker/data/picture_decoder.h"

#include <png.h>
#include <turbojpeg.h>

#include <memory>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/data/exif.h"
#include "worker/pipelines/file_kinds.h"

namespace erode {
namespace {

constexpr int64_t kMaxPixels = 100'000'000;
// Each is a pass over the whole of a progressive JPEG.
constexpr int kMaxScans = 500;

absl::StatusOr<Picture> Allocate(int64_t width, int64_t height, int64_t channels) {
  if (width * height > kMaxPixels) {
    return BadInput("is ", width, " by ", height, "; the limit is ", Count(kMaxPixels, "pixel"));
  }
  return Picture{static_cast<int>(width), static_cast<int>(height),
                 std::string(width * height * channels, 0)};
}

// Makes three channels of four, as mix(channel, fourth).
template <typename Mix>
void FoldFourth(std::string& pixels, Mix mix) {
  const size_t count = pixels.size() / 4;
  for (size_t pixel = 0; pixel < count; ++pixel) {
    const auto fourth = static_cast<uint8_t>(pixels[(pixel * 4) + 3]);
    for (size_t colour = 0; colour < 3; ++colour) {
      pixels[(pixel * 3) + colour] =
          static_cast<char>(mix(static_cast<uint8_t>(pixels[(pixel * 4) + colour]), fourth));
    }
  }
  pixels.resize(count * 3);
}

absl::StatusOr<Picture> DecodePng(std::string_view bytes) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kChunkFrameBytes = 12;
  // libpng would apply the gamma, which the readers that models are trained with do not.
  std::string plain(bytes.substr(0, kSignatureBytes));
  std::string_view exif;
  for (std::string_view rest = bytes.substr(plain.size()); rest.size() >= kChunkFrameBytes;) {
    const size_t length = ReadNumber(rest, 0, 4);
    const std::string_view chunk = rest.substr(0, length + kChunkFrameBytes);
    if (chunk.substr(4, 4) == "eXIf") exif = chunk.substr(8, length);
    if (chunk.substr(4, 4) != "gAMA") plain += chunk;
    rest.remove_prefix(chunk.size());
  }

  png_image image{.version = PNG_IMAGE_VERSION};
  const absl::Cleanup release = [&] { png_image_free(&image); };
  const auto corrupt = [&] { return BadInput("is a corrupt PNG: ", Printable(image.message)); };
  if (png_image_begin_read_from_memory(&image, plain.data(), plain.size()) == 0) return corrupt();
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  ERODE_ASSIGN_OR_RETURN(Picture picture, Allocate(image.width, image.height, 4));
  if (png_image_finish_read(&image, nullptr, picture.pixels.data(), 0, nullptr) == 0) {
    return corrupt();
  }
  FoldFourth(picture.pixels, [](int value, int /*alpha*/) { return value; });
  return Orient(std::move(picture), exif);
}

// Cameras and editors write files that draw these warnings and have all their pixels.
bool IsHarmless(std::string_view warning) {
  return absl::StrContains(warning, "extraneous bytes") ||
         absl::StrContains(warning, "unknown JFIF revision") ||
         absl::StrContains(warning, "Invalid SOS parameters") ||
         absl::StrContains(warning, "bad ICC marker");
}

absl::StatusOr<Picture> DecodeJpeg(std::string_view bytes) {
  const std::unique_ptr<void, void (*)(tjhandle)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tjhandle decoder = owner.get();
  if (decoder == nullptr) return absl::ResourceExhaustedError("cannot start a JPEG decoder");
  const auto check = [&](int outcome) {
    if (outcome == 0) return absl::OkStatus();
    const bool warned = tj3GetErrorCode(decoder) == TJERR_WARNING;
    const std::string message = tj3GetErrorStr(decoder);
    if (warned && IsHarmless(message)) return absl::OkStatus();
    return BadInput("is a corrupt or unsupported JPEG: ", Printable(message));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  ERODE_RETURN_IF_ERROR(check(tj3Set(decoder, TJPARAM_SCANLIMIT, kMaxScans)));
  ERODE_RETURN_IF_ERROR(check(tj3DecompressHeader(decoder, data, bytes.size())));
  const int width = tj3Get(decoder, TJPARAM_JPEGWIDTH);
  const int height = tj3Get(decoder, TJPARAM_JPEGHEIGHT);
  if (width < 1 || height < 1) return BadInput("is a JPEG that holds no picture");
  const int space = tj3Get(decoder, TJPARAM_COLORSPACE);
  const bool inks = space == TJCS_CMYK || space == TJCS_YCCK;
  ERODE_ASSIGN_OR_RETURN(Picture picture, Allocate(width, height, inks ? 4 : 3));
  ERODE_RETURN_IF_ERROR(check(tj3Decompress8(
      decoder, data, bytes.size(), reinterpret_cast<unsigned char*>(picture.pixels.data()), 0,
      inks ? TJPF_CMYK : TJPF_RGB)));
  // Each ink is stored as the light that it lets through.
  if (inks) FoldFourth(picture.pixels, [](int ink, int key) { return ((ink * key) + 127) / 255; });
  return Orient(std::move(picture), FindJpegExif(bytes));
}

}  // namespace

absl::StatusOr<Picture> DecodePngOrJpeg(std::string_view bytes) {
  if (IsPng(bytes)) return DecodePng(bytes);
  if (IsJpeg(bytes)) return DecodeJpeg(bytes);
  return BadInput("is ", GuessKind(bytes).value_or("of an unknown format"),
                  ", and not a PNG or JPEG");
}

}  // namespace erode
