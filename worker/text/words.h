#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace erode {

// A run of letters and digits, a number with its sign and decimals, or one character of a script
// that has no spaces.
struct Word {
  bool operator==(const Word& other) const { return text == other.text; }

  bool is_number() const;
  bool EndsLine() const;
  bool EndsClause() const;
  // Also true at the end of a line.
  bool EndsSentence() const;

  // In lower case.
  std::string text;
  std::string_view written;
  // What stands between it and the next word.
  std::string_view after;
};

using WordSpan = std::span<const Word>;

// Takes any bytes; those that are not UTF-8 part words. The result points into `bytes`.
std::vector<Word> SplitWords(std::string_view bytes);

// With a space between each two.
std::string JoinWords(WordSpan words);

// The number of words at the start of `a` and `b` that are the same.
size_t CommonLength(WordSpan a, WordSpan b);

}  // namespace erode
