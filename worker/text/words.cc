#include "worker/text/words.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <utf8proc.h>

namespace erode {
namespace {

struct Character {
  // Negative at the end of the text, and for a stray byte.
  int32_t point = -1;
  size_t size = 1;

  bool IsDigit() const { return point >= '0' && point <= '9'; }
  // The categories from LU to NO are the letters, marks and numbers.
  bool IsInWord() const {
    const utf8proc_category_t category = utf8proc_category(point);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
  }
  bool IsWide() const { return utf8proc_charwidth(point) == 2; }
  bool IsMinus() const { return point == '-' || point == 0x2212; }
  bool IsApostrophe() const { return point == '\'' || point == 0x2019; }
};

Character CharacterAt(std::string_view bytes, size_t offset) {
  int32_t point = 0;
  if (offset >= bytes.size()) return {};
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data() + offset),
                                     std::ssize(bytes) - offset, &point);
  return size > 0 ? Character{point, static_cast<size_t>(size)} : Character{};
}

void AppendFolded(Character character, std::string& text) {
  int32_t point = utf8proc_tolower(character.point);
  if (character.IsMinus()) point = '-';
  if (character.IsApostrophe()) point = '\'';
  std::array<char, 4> bytes{};
  text.append(bytes.data(), utf8proc_encode_char(point, reinterpret_cast<uint8_t*>(bytes.data())));
}

// Whether `current` goes on with a word whose last character is `previous`.
bool Continues(Character previous, Character current, Character next) {
  if (previous.IsWide() || current.IsWide()) return false;
  if (current.point == '.') return previous.IsDigit() && next.IsDigit();
  return current.IsInWord() || (current.IsApostrophe() && next.IsInWord());
}

}  // namespace

bool Word::is_number() const {
  return std::ranges::count(text, '.') <= 1 &&
         text.find_first_not_of("-.0123456789") == std::string::npos;
}

bool Word::EndsLine() const { return absl::StrContains(after, '\n'); }

bool Word::EndsClause() const { return after.find_first_of(",;") != std::string_view::npos; }

bool Word::EndsSentence() const { return after.find_first_of(".!?\n") != std::string_view::npos; }

std::vector<Word> SplitWords(std::string_view bytes) {
  std::vector<Word> words;
  Character previous;
  bool in_word = false;
  for (size_t offset = 0; offset < bytes.size(); offset += previous.size) {
    const Character current = CharacterAt(bytes, offset);
    const Character next = CharacterAt(bytes, offset + current.size);
    if (!in_word || !Continues(previous, current, next)) {
      const bool is_sign = current.IsMinus() && next.IsDigit() && !in_word && !previous.IsMinus();
      in_word = current.IsInWord() || is_sign;
      if (in_word) words.push_back({.written = bytes.substr(offset, 0)});
    }
    if (in_word) AppendFolded(current, words.back().text);
    if (!words.empty()) {
      Word& word = words.back();
      std::string_view& grown = in_word ? word.written : word.after;
      grown = bytes.substr(offset - grown.size(), grown.size() + current.size);
    }
    previous = current;
  }
  return words;
}

std::string JoinWords(WordSpan words) {
  return absl::StrJoin(words, " ", [](std::string* out, const Word& word) { *out += word.text; });
}

size_t CommonLength(WordSpan a, WordSpan b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

}  // namespace erode
