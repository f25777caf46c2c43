#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <nlohmann/json_fwd.hpp>

#include "worker/tokenizer/document.h"

namespace erode::tokenizer {

// Byte-pair encoding: spells a word in characters, then merges neighbours, lowest rank first and
// leftmost among equals.
class Bpe {
 public:
  // Memory that Encode reuses from word to word. One thread at a time.
  class Scratch {
    friend class Bpe;

    // A token in a linked list. Ids and links that are absent are -1.
    struct Symbol {
      int32_t id;
      int32_t previous;
      int32_t next;
      // The merge with the next symbol.
      int32_t rank;
    };

    std::vector<int32_t> spelling_;
    std::vector<Symbol> symbols_;
    // A min-heap of (rank << 32 | position). An entry is stale once its symbol has another rank.
    std::vector<uint64_t> queue_;
  };

  static absl::StatusOr<Bpe> Parse(const nlohmann::json& model, Tables tables);

  // Appends the tokens of `word` to `ids`, in O(n log n).
  absl::Status Encode(std::string_view word, Scratch& scratch, std::vector<int32_t>& ids) const;

  std::optional<int32_t> Find(std::string_view token) const;

  const absl::flat_hash_map<std::string, int32_t>& vocab() const { return vocab_; }

  // One more than the largest id. It exceeds token_count() if some ids are unused.
  int32_t size() const { return static_cast<int32_t>(edges_.size()); }
  int32_t token_count() const { return static_cast<int32_t>(vocab_.size()); }

 private:
  // The outer bytes of a token.
  struct Edges {
    uint8_t first = 0;
    uint8_t last = 0;
    bool used = false;
  };

  absl::Status ReadOptions(const nlohmann::json& model);
  absl::Status IndexVocab();
  absl::Status IndexMerges(absl::Span<const Tables::Merge> merges);

  absl::Status Spell(std::string_view word, std::vector<int32_t>& spelling) const;
  // Appends nothing unless every byte has a token.
  bool SpellAsBytes(std::string_view character, std::vector<int32_t>& spelling) const;
  void Merge(absl::Span<const int32_t> spelling, Scratch& scratch, std::vector<int32_t>& ids) const;

  size_t Seam(int32_t left, int32_t right) const {
    return size_t{edges_[left].last} << 8 | edges_[right].first;
  }

  absl::flat_hash_map<std::string, int32_t> vocab_;
  std::vector<Edges> edges_;                      // By id.
  absl::flat_hash_map<uint64_t, int32_t> ranks_;  // By (left id << 32 | right id).
  std::vector<int32_t> merged_ids_;               // By rank.
  // The pairs of bytes that meet in some merge. A word can be cut at any other pair, which keeps
  // the heap small even when, as in Llama 2, the whole text is one word.
  std::bitset<1 << 16> seams_;

  std::array<std::optional<int32_t>, 256> byte_ids_;  // Empty without byte_fallback.
  std::optional<std::string> unk_token_;
  bool fuse_unk_ = false;
  bool ignore_merges_ = false;
};

}  // namespace erode::tokenizer
