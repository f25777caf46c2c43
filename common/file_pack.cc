#include "common/file_pack.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

namespace erode {
namespace {

constexpr std::string_view kNul("\0", 1);

std::optional<std::string_view> TakeField(std::string_view& pack) {
  const size_t end = pack.find(kNul);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view field = pack.substr(0, end);
  pack.remove_prefix(end + 1);
  return field;
}

}  // namespace

void AddToPack(PackedFile file, std::string& pack) {
  absl::StrAppend(&pack, file.name, kNul, file.content.size(), kNul, file.content);
}

std::optional<PackedFile> TakeFromPack(std::string_view& pack) {
  const std::optional<std::string_view> name = TakeField(pack);
  size_t size = 0;
  if (!name.has_value() || !absl::SimpleAtoi(TakeField(pack).value_or(""), &size) ||
      size > pack.size()) {
    return std::nullopt;
  }
  const PackedFile file{*name, pack.substr(0, size)};
  pack.remove_prefix(size);
  return file;
}

}  // namespace erode
