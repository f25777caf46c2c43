// What a file is, by its first bytes.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace erode {

inline bool IsPng(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
inline bool IsJpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

// For an error about a file that is not what it should be: "a GIF", "an archive".
inline std::optional<std::string_view> GuessKind(std::string_view bytes) {
  struct Signature {
    size_t offset;
    std::string_view mark;
    std::string_view kind;
  };
  constexpr auto kSignatures = std::to_array<Signature>({
      {0, "GIF8", "a GIF"},
      {0, "BM", "a BMP"},
      {0, "II*", "a TIFF"},
      {0, {"MM\0*", 4}, "a TIFF"},
      {8, "WEBP", "a WebP"},
      {4, "ftyp", "an HEIC or AVIF"},
      {0, "\x1F\x8B", "an archive"},
      {0, "PK\x03\x04", "an archive"},
      {257, "ustar", "an archive"},
      {0, "\x80\x02}", "a Python pickle"},
      {0, "PAR1", "a Parquet table"},
      {0, "version https://git-lfs", "a Git LFS pointer"},
  });
  if (bytes.empty()) return "empty";
  if (IsPng(bytes) || IsJpeg(bytes)) return "one picture";
  for (const auto& [offset, mark, kind] : kSignatures) {
    if (offset < bytes.size() && bytes.substr(offset).starts_with(mark)) return kind;
  }
  return std::nullopt;
}

}  // namespace erode
