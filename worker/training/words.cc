#include "worker/training/words.h"

#include <algorithm>
#include <string>

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include "worker/tokenizer/unicode.h"

namespace erode {
namespace {

// These two are Python's \w and \s.
bool IsLetter(char32_t c) {
  if (c < 0x80) return absl::ascii_isalnum(c) || c == '_';
  const utf8proc_category_t kind = utf8proc_category(c);
  return (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LO) ||
         (kind >= UTF8PROC_CATEGORY_ND && kind <= UTF8PROC_CATEGORY_NO);
}

bool IsSpace(char32_t c) {
  if (c < 0xA0) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ') || c == 0x85;
  const utf8proc_category_t kind = utf8proc_category(c);
  return kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP;
}

std::u32string Normalize(std::string_view text) {
  std::u32string normal;
  normal.reserve(text.size());
  while (!text.empty()) {
    int32_t c = 0;
    const auto bytes =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &c);
    text.remove_prefix(std::max<int64_t>(bytes, 1));
    if (bytes < 0) continue;
    const char32_t lower = static_cast<char32_t>(c) == U'’' ? '\'' : utf8proc_tolower(c);
    const size_t size = normal.size();
    if (size < 2 || normal[size - 1] != lower || normal[size - 2] != lower) normal += lower;
  }
  return normal;
}

// The index of the first character from `at` on that is not `wanted`.
template <typename Predicate>
size_t Skip(std::u32string_view text, size_t at, Predicate wanted) {
  return std::find_if_not(text.begin() + at, text.end(), wanted) - text.begin();
}

size_t WordLength(std::u32string_view text) {
  size_t end = Skip(text, 0, IsLetter);
  if (end == 0) return 1;
  while (end + 1 < text.size() && text[end] == '\'' && IsLetter(text[end + 1])) {
    end = Skip(text, end + 1, IsLetter);
  }
  return end;
}

}  // namespace

void SplitWords(std::string_view text, absl::FunctionRef<void(std::string_view)> visit) {
  const std::u32string normal = Normalize(text);
  std::string word;
  for (std::u32string_view rest = normal; !rest.empty();) {
    size_t length = 1;
    if (rest.starts_with(U"http://") || rest.starts_with(U"https://")) {
      length = Skip(rest, 0, [](char32_t c) { return !IsSpace(c); });
      visit("<url>");
    } else if (rest[0] == '@' && rest.size() > 1 && IsLetter(rest[1])) {
      length = Skip(rest, 1, IsLetter);
      visit("<user>");
    } else if (!IsSpace(rest[0])) {
      length = WordLength(rest);
      word.clear();
      for (const char32_t c : rest.substr(0, length)) tokenizer::AppendUtf8(c, word);
      visit(word);
    }
    rest.remove_prefix(length);
  }
}

}  // namespace erode
