// Text to token ids and back, as Hugging Face's `tokenizers` library gives them.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include "worker/tokenizer/spellings.h"

namespace erode {

// A byte-pair tokenizer. Movable; const methods are thread-safe.
class Tokenizer {
 public:
  // Reads the content of a tokenizer.json. A malformed file is InvalidArgument, and so is a model,
  // step or option that is not supported; the message names it. `truncation` and `padding` are
  // ignored on purpose, as transformers does by default.
  static absl::StatusOr<Tokenizer> Parse(std::string_view json);

  // Equals tokenizers' encode(text, add_special_tokens=False).ids, so special tokens that are
  // spelled out in `text` are recognised. Invalid UTF-8 is InvalidArgument.
  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text) const;

  // What it takes to decode. A decoder that is not supported is InvalidArgument here, and no
  // obstacle to encoding.
  absl::StatusOr<Spellings> Spell() const;

  // What the post-processor puts before a single sequence (the BOS rule); may be empty.
  absl::Span<const int32_t> prefix() const;

  // One more than the largest id.
  int32_t size() const;

 private:
  struct Stages;

  explicit Tokenizer(std::shared_ptr<const Stages> stages) : stages_(std::move(stages)) {}

  std::shared_ptr<const Stages> stages_;
};

}  // namespace erode
