#include "common/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <utf8proc.h>

namespace erode {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// With those that break lines or change the direction of text.
bool IsControl(int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_CC || code == 0x061C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string FormatNumber(double value) {
  if (std::isnan(value)) return "nan";
  const bool plain = std::abs(value) >= 1e-4 && std::abs(value) < 1e16;
  std::array<char, 32> text;
  char* const begin = text.data();
  char* const end = begin + text.size();
  return {begin, plain ? std::to_chars(begin, end, value, std::chars_format::fixed).ptr
                       : std::to_chars(begin, end, value).ptr};
}

std::string Rounded(double value, int digits) {
  const double rounded = std::strtod(absl::StrFormat("%.*g", digits, value).c_str(), nullptr);
  return absl::StrFormat("%g", rounded);
}

std::string Count(int64_t count, std::string_view noun) {
  std::string digits = absl::StrCat(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return absl::StrCat(digits, " ", noun, count == 1 ? "" : "s");
}

std::string Printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                                       std::ssize(bytes), &code);
    if (size > 0 && !IsControl(code)) {
      text.append(bytes.substr(0, size));
      bytes.remove_prefix(size);
    } else {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<unsigned char>(bytes.front()));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::string Quoted(std::string_view bytes) {
  constexpr size_t kLongest = 120;
  return absl::StrCat("\"", Printable(bytes.substr(0, kLongest)),
                      bytes.size() > kLongest ? "...\"" : "\"");
}

int64_t CountCodePoints(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

std::string Suggest(std::string_view word, absl::Span<const std::string> known) {
  if (known.empty()) return "";
  const std::string lower = absl::AsciiStrToLower(word.substr(0, 100));
  const auto distance = [&](const std::string& other) { return EditDistance(lower, other); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<size_t>(2, nearest.size() / 3)) {
    return absl::StrCat("; did you mean ", Quoted(nearest), "?");
  }
  return absl::StrCat("; expected one of: ", Printable(absl::StrJoin(known, ", ")));
}

}  // namespace erode
