#include "worker/tokenizer/oniguruma.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "common/status.h"
#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {
namespace {

// Each function reads one construct from the start of `rest`.
struct Construct {
  std::string_view source;
  std::string translation;
};

Construct Unchanged(std::string_view source) { return {source, std::string(source)}; }

absl::Status Refuse(std::string_view source) { return BadInput(source, " is not supported"); }

// Empty if there is no `last`.
std::string_view Through(std::string_view rest, char last) {
  return rest.substr(0, rest.find(last) + 1);
}

absl::StatusOr<Construct> ReadProperty(std::string_view rest) {
  const std::string_view source = Through(rest, '}');
  if (source.size() < 5 || source[2] != '{') return Refuse(rest.substr(0, 3));
  const std::string_view name = source.substr(3, source.size() - 4);
  const bool category = name.size() <= 2 && absl::StrContains("CLMNPSZ", name[0]);
  if (category || name == "Alphabetic" || name == "Join_Control" || name == "White_Space") {
    return Unchanged(source);
  }
  // To PCRE2 a bare script name also takes in characters that the script shares with others.
  return Construct{source, absl::StrCat(source.substr(0, 3), "sc=", name, "}")};
}

absl::StatusOr<Construct> ReadEscape(std::string_view rest) {
  const std::string_view letter = CharacterAt(rest, 1);
  const std::string_view source = rest.substr(0, 1 + letter.size());
  if (letter.empty()) return Refuse(source);
  // PCRE2's own \s includes U+180E.
  if (letter == "s") return Construct{source, R"(\p{White_Space})"};
  if (letter == "S") return Construct{source, R"(\P{White_Space})"};
  if (letter == "p" || letter == "P") return ReadProperty(rest);
  if (rest.starts_with(R"(\x{)") && absl::StrContains(rest, '}')) {
    return Unchanged(Through(rest, '}'));
  }
  // Two digits may be a byte in octal, where one is a back reference.
  if (absl::ascii_isdigit(letter[0]) && rest.size() > 2 && absl::ascii_isdigit(rest[2])) {
    return Refuse(rest.substr(0, 3));
  }
  if (absl::ascii_isalpha(letter[0]) && !absl::StrContains("ADdfnrtz", letter)) {
    return Refuse(source);
  }
  return Unchanged(source);
}

// Only Oniguruma folds one character to several, as in "ß" and the ligatures. The two agree on
// ASCII letters that spell none of those, which is enough for lists of contractions.
absl::StatusOr<Construct> ReadCaselessGroup(std::string_view rest) {
  const std::string_view source = Through(rest, ')');
  if (source.empty()) return Refuse(rest);
  const auto is_plain = [](char c) {
    return absl::ascii_isalpha(c) || absl::StrContains("'|[]", c);
  };
  const auto occurs = [&](const char* pair) { return absl::StrContainsIgnoreCase(source, pair); };
  if (!std::ranges::all_of(source.substr(4, source.size() - 5), is_plain) ||
      std::ranges::any_of(std::array{"ff", "fi", "fl", "ss", "st", "[[", "]]"}, occurs)) {
    return Refuse(source);
  }
  return Unchanged(source);
}

absl::StatusOr<Construct> ReadGroupOpening(std::string_view rest) {
  if (rest.starts_with("(?i:")) return ReadCaselessGroup(rest);
  for (const std::string_view opening : {"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}) {
    if (rest.starts_with(opening)) return Unchanged(opening);
  }
  if (rest.starts_with("(?") || rest.starts_with("(*")) return Refuse(rest.substr(0, 3));
  return Unchanged("(");
}

// To Oniguruma, a + or ? after a count can be a second repetition, and a count has no spaces.
absl::StatusOr<Construct> ReadCount(std::string_view rest) {
  const size_t end = rest.find_first_not_of("{0123456789, \t");
  if (end == std::string_view::npos || rest[end] != '}') return Unchanged("{");
  const std::string_view source = rest.substr(0, end + 1);
  if (source.find_first_of(" \t") != std::string_view::npos) return Refuse(source);
  const std::string_view next = CharacterAt(rest, source.size());
  if (next == "+" || next == "?") return Refuse(absl::StrCat(source, next));
  return Unchanged(source);
}

absl::StatusOr<Construct> ReadInsideClass(std::string_view rest) {
  if (rest.starts_with('[')) return Refuse("[ inside a class");
  if (rest.starts_with("&&")) return Refuse("&& inside a class");
  return rest.starts_with('\\') ? ReadEscape(rest) : Unchanged(rest.substr(0, 1));
}

absl::StatusOr<Construct> ReadOutsideClass(std::string_view rest) {
  if (rest.starts_with('(')) return ReadGroupOpening(rest);
  if (rest.starts_with('{')) return ReadCount(rest);
  // A bracket that comes first in a class does not close it.
  if (rest.starts_with("[]") || rest.starts_with("[^]")) return Unchanged(Through(rest, ']'));
  return rest.starts_with('\\') ? ReadEscape(rest) : Unchanged(rest.substr(0, 1));
}

}  // namespace

absl::StatusOr<std::string> TranslateOniguruma(std::string_view pattern) {
  std::string translation;
  bool in_class = false;
  while (!pattern.empty()) {
    ERODE_ASSIGN_OR_RETURN(const Construct construct,
                           in_class ? ReadInsideClass(pattern) : ReadOutsideClass(pattern));
    in_class = in_class ? construct.source != "]" : construct.source.starts_with('[');
    translation += construct.translation;
    pattern.remove_prefix(construct.source.size());
  }
  return translation;
}

}  // namespace erode::tokenizer
