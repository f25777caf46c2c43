#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/spec/check.h"
#include "erode/v1/training.pb.h"

namespace erode {

// Some texts in one row of tokens, with the words that occur in them listed once.
struct TextBatch {
  // There is this much padding before and after each text.
  static constexpr int kGap = kMaxFilterWidth;
  static constexpr int32_t kPadding = 0;

  // Takes the texts with these indexes.
  TextBatch(const v1::EncodedTexts& texts, std::span<const int32_t> chosen);

  // All the texts in order, in batches of up to `size`.
  static std::vector<TextBatch> Split(const v1::EncodedTexts& texts, int size = 1 << 16);

  int size() const { return static_cast<int>(labels.size()); }
  // Where a text's tokens begin and end.
  int32_t begin(int text) const { return (text == 0 ? 0 : ends[text - 1]) + kGap; }
  int32_t end(int text) const { return ends[text]; }

  // Unique in this process.
  uint64_t id;
  // Token t stands for the word with id words[t - 1].
  std::vector<int32_t> words;
  std::vector<int32_t> tokens;
  std::vector<int32_t> ends;
  std::vector<int32_t> labels;
};

}  // namespace erode
