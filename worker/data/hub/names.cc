#include "worker/data/hub/names.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "common/status.h"

namespace erode::hub {
namespace {

constexpr size_t kLongestName = 96;
constexpr size_t kLongestEtag = 128;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsHex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// The hub's rule for the names of owners and models. The cache joins the two with "--".
bool IsName(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && IsWordCharacter(name.front()) &&
         IsWordCharacter(name.back()) && !absl::StrContains(name, "--") &&
         !absl::StrContains(name, "..") && std::ranges::all_of(name, [](char c) {
           return IsWordCharacter(c) || c == '-' || c == '.';
         });
}

}  // namespace

absl::StatusOr<ModelId> ParseModelId(std::string_view id) {
  const size_t at = id.find('@');
  const std::string_view repository = id.substr(0, at);
  const std::string_view revision = at == std::string::npos ? "main" : id.substr(at + 1);
  const std::vector<std::string_view> names = absl::StrSplit(repository, '/');
  if (names.size() > 2 || !std::ranges::all_of(names, IsName) || !IsInnerPath(revision)) {
    return BadInput("\"", absl::CHexEscape(id),
                    "\" is not a hub id; write org/name or org/name@revision");
  }
  return ModelId{std::string(repository), std::string(revision)};
}

bool IsInnerPath(std::string_view path) {
  const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
  return std::ranges::none_of(path, absl::ascii_iscntrl) &&
         std::ranges::none_of(parts, [](std::string_view part) {
           return part.empty() || part == "." || part == "..";
         });
}

bool IsCommit(std::string_view text) { return IsHex(text, 40); }

bool IsSha256(std::string_view text) { return IsHex(text, 64); }

bool IsEtag(std::string_view etag) {
  return !etag.empty() && etag.size() <= kLongestEtag &&
         std::ranges::all_of(etag, [](char c) { return IsWordCharacter(c) || c == '-'; });
}

}  // namespace erode::hub
