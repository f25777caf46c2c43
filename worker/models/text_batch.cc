#include "worker/models/text_batch.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include <absl/container/flat_hash_map.h>

namespace erode {

TextBatch::TextBatch(const v1::EncodedTexts& texts, std::span<const int32_t> chosen) {
  static std::atomic<uint64_t> next_id = 0;
  id = next_id++;
  absl::flat_hash_map<int32_t, int32_t> token_of(std::min<size_t>(16 * chosen.size(), 1 << 15));
  tokens.assign(kGap, kPadding);
  for (const int32_t text : chosen) {
    for (int32_t at = text == 0 ? 0 : texts.ends(text - 1); at < texts.ends(text); ++at) {
      const auto [token, is_new] = token_of.try_emplace(texts.words(at), words.size() + 1);
      if (is_new) words.push_back(texts.words(at));
      tokens.push_back(token->second);
    }
    ends.push_back(static_cast<int32_t>(tokens.size()));
    tokens.insert(tokens.end(), kGap, kPadding);
    labels.push_back(texts.labels(text));
  }
}

std::vector<TextBatch> TextBatch::Split(const v1::EncodedTexts& texts, int size) {
  std::vector<TextBatch> batches;
  for (int first = 0; first < texts.labels_size(); first += size) {
    std::vector<int32_t> chosen(std::min(size, texts.labels_size() - first));
    std::iota(chosen.begin(), chosen.end(), first);
    batches.emplace_back(texts, chosen);
  }
  return batches;
}

}  // namespace erode
