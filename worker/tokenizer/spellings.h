// Token ids to bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace erode {

// What each token adds to a text.
struct Spellings {
  // Equals tokenizers' decode(ids), which leaves out special tokens and unknown ids, except that
  // bytes that are not UTF-8 are kept.
  std::string Decode(std::span<const int32_t> ids) const {
    std::string text;
    bool opened = opening.empty();
    for (const int32_t id : ids) {
      if (Size(id) == 0) continue;
      text += opened ? usual[id] : opening[id];
      opened = true;
    }
    return text;
  }

  // The bytes that a token adds when it does not open the text.
  size_t Size(int32_t id) const {
    return static_cast<size_t>(id) < usual.size() ? usual[id].size() : 0;
  }

  // By id. Special tokens are empty.
  std::vector<std::string> usual;
  // The same for a token that opens a text. Empty if that makes no difference.
  std::vector<std::string> opening;
};

}  // namespace erode
