#pragma once

#include <cstddef>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

namespace erode::tokenizer {

// A stretch of valid UTF-8 on its way from one stage to the next.
struct Piece {
  std::string_view text;
  // Whether nothing comes before it in the text being encoded.
  bool opens_text;

  Piece Slice(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), opens_text && begin == 0};
  }
};

// Receives pieces in order. They are never empty, and last only as long as the call.
using PieceSink = absl::FunctionRef<absl::Status(Piece)>;

}  // namespace erode::tokenizer
