// The lexical level of a Jinja template.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace erode::jinja {

struct Token {
  enum class Kind : uint8_t { kName, kInteger, kString, kSymbol };

  Kind kind;
  // A string has lost its quotes and escapes.
  std::string text;
};

struct Tag {
  // Literal text, {{ ... }} or {% ... %}.
  enum class Kind : uint8_t { kText, kOutput, kStatement };

  Kind kind;
  std::string text;
  std::vector<Token> tokens;
};

// Drops comments, and the white space that `-`, trim_blocks and lstrip_blocks remove.
absl::StatusOr<std::vector<Tag>> SplitIntoTags(std::string_view source);

// As Python's str.strip does: without `characters`, it strips white space.
std::string_view StripLeft(std::string_view text, const std::string* characters = nullptr);
std::string_view StripRight(std::string_view text, const std::string* characters = nullptr);

}  // namespace erode::jinja
