// How much a decoder computes and holds at a time. The engine sizes its buffers by this, and
// planning estimates a run from it without loading any weights.
#pragma once

#include <cstdint>

#include "worker/models/anatomy.h"
#include "worker/models/decoder_config.h"
#include "worker/models/token_tree.h"

namespace erode {

// The most rows that attend together.
inline constexpr int32_t kMostTileRows = 256;
// The most rows of a step of generation.
inline constexpr int32_t kMostStepRows = 128;
// Guesses fill a step only up to here. Beyond it, rows cost more than reading the weights does.
inline constexpr int32_t kCheapStepRows = 24;

// How many columns of logits to make at once, for so many rows.
int64_t LogitColumns(int64_t rows, bool on_cpu);

// With `new_tokens` 0 a tree is scored. Otherwise its sequences are prompts, whose responses are
// taken to be of that length.
class Footprint {
 public:
  // `config` must outlive it.
  Footprint(const DecoderConfig& config, const Anatomy& anatomy, int64_t element_bytes,
            bool on_cpu);

  int64_t weight_bytes() const { return weight_bytes_; }

  // How many tokens' keys and values generation keeps.
  int32_t PoolSlots(const TokenTree& tree, int64_t new_tokens) const;

  // Of an ActivationCache's entry at `block`.
  int64_t CacheBytes(const TokenTree& tree, int block, bool with_keys) const;

  // An estimate of the most that a walk holds at once, besides the weights and the cache.
  int64_t WorkingBytes(const TokenTree& tree, int64_t new_tokens) const;

  // The floating-point operations of the matrix products and attention, through all blocks.
  double Operations(const TokenTree& tree, int64_t new_tokens) const;

 private:
  // The keys and values of one token in one block.
  int64_t KeyValueSize() const { return int64_t{2} * config_.key_value_heads * config_.head_size; }
  int64_t QuerySize() const { return int64_t{config_.heads} * config_.head_size; }

  int64_t BatchBytes(const TokenBatch& batch) const;

  const DecoderConfig& config_;
  int64_t element_bytes_;
  int64_t weight_bytes_;
  bool on_cpu_;
};

}  // namespace erode
