#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {

// The character that stands for each byte in a ByteLevel vocabulary. Visible Latin-1 characters
// stand for their own bytes; the other bytes take U+0100 onwards.
inline std::array<std::string, 256> ByteAlphabet() {
  std::array<std::string, 256> alphabet;
  int32_t spare = 0x100;
  for (int32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    AppendUtf8(visible ? byte : spare++, alphabet[byte]);
  }
  return alphabet;
}

}  // namespace erode::tokenizer
