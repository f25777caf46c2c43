#pragma once

#include <functional>
#include <vector>

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

#include "worker/tokenizer/piece.h"

namespace erode::tokenizer {

// Cuts text into the words that merges stay within: ByteLevel, Digits, Metaspace, Split, or a
// Sequence of them.
class PreTokenizer {
 public:
  using Step = std::function<absl::Status(Piece, PieceSink)>;

  // `normalized` says whether a normalizer comes before it.
  static absl::StatusOr<PreTokenizer> Parse(const nlohmann::json& stage, bool normalized);

  // `piece` must not be empty.
  absl::Status Split(Piece piece, PieceSink sink) const { return SplitFrom(0, piece, sink); }

 private:
  absl::Status SplitFrom(size_t step, Piece piece, PieceSink sink) const;

  std::vector<Step> steps_;
};

}  // namespace erode::tokenizer
