#include "worker/chat/jinja_source.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/tokenizer/unicode.h"

namespace erode::jinja {
namespace {

// Bounds the depth of recursion in an expression.
constexpr size_t kMaxTokensInTag = 500;

bool IsStripped(std::string_view character, const std::string* characters) {
  if (character.empty()) return false;
  if (characters != nullptr) return absl::StrContains(*characters, character);
  return tokenizer::IsWhiteSpace(character) || (character[0] >= 0x1C && character[0] <= 0x1F);
}

absl::StatusOr<Token> TakeString(std::string_view& rest) {
  constexpr std::string_view kEscapes = "nrt\\'\"";
  constexpr std::string_view kMeanings = "\n\r\t\\'\"";
  std::string text;
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest.front()) {
      rest.remove_prefix(at + 1);
      return Token{Token::Kind::kString, std::move(text)};
    }
    if (rest[at] != '\\' || at + 1 == rest.size()) {
      text += rest[at];
    } else if (const size_t escape = kEscapes.find(rest[++at]); escape < kEscapes.size()) {
      text += kMeanings[escape];
    } else {
      return BadInput("it uses the escape ", Quoted(rest.substr(at - 1, 2)));
    }
  }
  return BadInput("a string is not closed");
}

absl::StatusOr<Token> TakeToken(std::string_view& rest) {
  if (rest.front() == '"' || rest.front() == '\'') return TakeString(rest);
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  size_t size = std::ranges::find_if_not(rest, in_name) - rest.begin();
  Token::Kind kind = absl::ascii_isdigit(rest.front()) ? Token::Kind::kInteger : Token::Kind::kName;
  if (size == 0) {
    kind = Token::Kind::kSymbol;
    size = absl::StrContains("=!<>", rest.front()) && rest.substr(1).starts_with('=') ? 2 : 1;
  }
  Token token{kind, std::string(rest.substr(0, size))};
  rest.remove_prefix(size);
  return token;
}

// Takes the inside of a tag and its closing mark. Returns the - or + before that, or else a space.
absl::StatusOr<char> TakeInside(std::string_view& rest, char opening, std::vector<Token>& tokens) {
  const std::string closing = opening == '{' ? "}}" : std::string{opening, '}'};
  while (!rest.empty()) {
    if (absl::ConsumePrefix(&rest, closing)) return ' ';
    if (absl::ConsumePrefix(&rest, "-" + closing)) return '-';
    if (absl::ConsumePrefix(&rest, "+" + closing)) return '+';
    if (opening == '#' || absl::ascii_isspace(rest.front())) {
      rest.remove_prefix(1);
    } else {
      if (tokens.size() == kMaxTokensInTag) return BadInput("a tag is too long");
      ERODE_ASSIGN_OR_RETURN(tokens.emplace_back(), TakeToken(rest));
    }
  }
  return BadInput("a tag is not closed");
}

size_t FindTag(std::string_view text) {
  size_t at = text.find('{');
  while (at < text.size() && text.substr(at + 1, 1).find_first_of("{%#") != 0) {
    at = text.find('{', at + 1);
  }
  return std::min(at, text.size());
}

// Drops the indentation of a tag that comes first on its line.
std::string_view StripIndentation(std::string_view text, bool opens_line) {
  const size_t line = text.rfind('\n') + 1;
  return (line > 0 || opens_line) && StripLeft(text.substr(line)).empty() ? text.substr(0, line)
                                                                          : text;
}

}  // namespace

absl::StatusOr<std::vector<Tag>> SplitIntoTags(std::string_view source) {
  ERODE_RETURN_IF_ERROR(tokenizer::CheckUtf8(source));
  const std::string lines = absl::StrReplaceAll(source, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::string_view rest = absl::StripSuffix(lines, "\n");
  std::vector<Tag> tags;
  while (true) {
    const size_t offset = rest.data() - lines.data();
    const bool opens_line = offset == 0 || lines[offset - 1] == '\n';
    std::string_view text = rest.substr(0, FindTag(rest));
    rest.remove_prefix(text.size());
    if (rest.empty()) {
      tags.push_back({Tag::Kind::kText, std::string(text)});
      return tags;
    }
    const char opening = rest[1];
    rest.remove_prefix(2);
    if (absl::ConsumePrefix(&rest, "-")) {
      text = StripRight(text);
    } else if (!absl::ConsumePrefix(&rest, "+") && opening != '{') {
      text = StripIndentation(text, opens_line);
    }
    tags.push_back({Tag::Kind::kText, std::string(text)});

    Tag tag{opening == '{' ? Tag::Kind::kOutput : Tag::Kind::kStatement};
    ERODE_ASSIGN_OR_RETURN(const char sign, TakeInside(rest, opening, tag.tokens));
    if (sign == '-') rest = StripLeft(rest);
    if (sign == ' ' && opening != '{') absl::ConsumePrefix(&rest, "\n");
    if (opening == '#') continue;
    if (tag.tokens.empty()) return BadInput("a tag is empty");
    tags.push_back(std::move(tag));
  }
}

std::string_view StripLeft(std::string_view text, const std::string* characters) {
  while (IsStripped(tokenizer::CharacterAt(text, 0), characters)) {
    text.remove_prefix(tokenizer::CharacterAt(text, 0).size());
  }
  return text;
}

std::string_view StripRight(std::string_view text, const std::string* characters) {
  while (IsStripped(tokenizer::CharacterBefore(text, text.size()), characters)) {
    text.remove_suffix(tokenizer::CharacterBefore(text, text.size()).size());
  }
  return text;
}

}  // namespace erode::jinja
