// Many small files as one upload, since each blob costs the database several transactions. Each is
// its name, a NUL, its size in decimal, a NUL and its content.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace erode {

// The name of a v1::UploadedFile that is a pack. No file in a folder has it.
inline constexpr std::string_view kPackName = "/pack";

struct PackedFile {
  std::string_view name;
  std::string_view content;
};

void AddToPack(PackedFile file, std::string& pack);

// Takes the first file off `pack`, unless that is malformed.
std::optional<PackedFile> TakeFromPack(std::string_view& pack);

}  // namespace erode
