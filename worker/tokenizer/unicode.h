// UTF-8. Apart from CheckUtf8, these take valid text and offsets that lie between characters.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include <absl/status/status.h>

namespace erode::tokenizer {

absl::Status CheckUtf8(std::string_view text);

// Empty at the end of the text.
inline std::string_view CharacterAt(std::string_view text, size_t offset) {
  if (offset == text.size()) return {};
  return text.substr(offset, std::max(1, std::countl_one(static_cast<uint8_t>(text[offset]))));
}

// Empty at the start of the text.
std::string_view CharacterBefore(std::string_view text, size_t offset);

// Unicode's White_Space property. False for the empty string.
bool IsWhiteSpace(std::string_view character);

void AppendUtf8(int32_t code_point, std::string& text);

struct NormalForm {
  bool composed;       // The C, or else the D, of NFC and NFD.
  bool compatibility;  // The K of NFKC and NFKD.
};

// Follows utf8proc's Unicode tables. Those of `tokenizers` stop at Unicode 9, so it leaves alone
// the few hundred marks and decomposable characters that have been added since.
std::string Normalize(std::string_view text, NormalForm form);

}  // namespace erode::tokenizer
