#include "worker/tokenizer/unicode.h"

#include <array>
#include <vector>

#include <utf8proc.h>

#include "common/status.h"

namespace erode::tokenizer {
namespace {

// U+FDFA has the longest decomposition.
constexpr int kMaxDecomposition = 18;

// Returns the length of the first character, which is negative if it is not valid.
ptrdiff_t Decode(std::string_view text, int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text),
                          &code_point);
}

bool IsAscii(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

int CombiningClass(int32_t code_point) {
  return utf8proc_get_property(code_point)->combining_class;
}

// utf8proc_decompose does the same, but takes quadratic time to order a long run of marks.
std::vector<int32_t> Decompose(std::string_view text, utf8proc_option_t options) {
  std::vector<int32_t> points;
  points.reserve(text.size());
  std::array<int32_t, kMaxDecomposition> parts{};
  while (!text.empty()) {
    int32_t point = 0;
    text.remove_prefix(Decode(text, point));
    const ptrdiff_t count =
        utf8proc_decompose_char(point, parts.data(), parts.size(), options, nullptr);
    points.insert(points.end(), parts.begin(), parts.begin() + count);
  }
  const auto is_starter = [](int32_t point) { return CombiningClass(point) == 0; };
  for (auto end = points.begin(); end != points.end();) {
    const auto begin = std::find_if_not(end, points.end(), is_starter);
    end = std::find_if(begin, points.end(), is_starter);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, CombiningClass);
  }
  return points;
}

}  // namespace

absl::Status CheckUtf8(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    int32_t point = 0;
    const ptrdiff_t length = IsAscii(text[offset]) ? 1 : Decode(text.substr(offset), point);
    if (length < 0) return BadInput("the text is not valid UTF-8 at byte ", offset);
    offset += length;
  }
  return absl::OkStatus();
}

std::string_view CharacterBefore(std::string_view text, size_t offset) {
  if (offset == 0) return {};
  size_t begin = offset - 1;
  while (std::countl_one(static_cast<uint8_t>(text[begin])) == 1) --begin;
  return text.substr(begin, offset - begin);
}

bool IsWhiteSpace(std::string_view character) {
  int32_t point = 0;
  if (Decode(character, point) <= 0) return false;
  const utf8proc_category_t category = utf8proc_category(point);
  return (point >= '\t' && point <= '\r') || point == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

void AppendUtf8(int32_t code_point, std::string& text) {
  std::array<char, 4> bytes{};
  text.append(bytes.data(),
              utf8proc_encode_char(code_point, reinterpret_cast<uint8_t*>(bytes.data())));
}

std::string Normalize(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, IsAscii)) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form.compatibility ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> points = Decompose(text, options);
  points.resize(utf8proc_normalize_utf32(points.data(), std::ssize(points), options));
  std::string normal;
  normal.reserve(text.size());
  for (const int32_t point : points) AppendUtf8(point, normal);
  return normal;
}

}  // namespace erode::tokenizer
