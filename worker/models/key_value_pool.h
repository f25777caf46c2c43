#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/models/decoder.h"

namespace erode {

// The keys and values of tokens, a token to a slot. Sequences share the slots of a common prefix.
class KeyValuePool {
 public:
  KeyValuePool(const Decoder& decoder, int32_t slots);

  int32_t free_slots() const { return static_cast<int32_t>(free_.size()); }

  // Takes a free slot, which must exist, and holds it once. A slot is free again when it has been
  // released as often as held.
  int32_t Take();
  void Hold(std::span<const int32_t> slots);
  void Release(std::span<const int32_t> slots);

  // `slots` is [rows], and the others are [rows, key_value_heads, head_size].
  void Store(int block, const Roaming& slots, const at::Tensor& keys, const at::Tensor& values);

  // [slots, key_value_heads, head_size]
  const at::Tensor& keys(int block) const { return keys_[block]; }
  const at::Tensor& values(int block) const { return values_[block]; }

 private:
  std::vector<at::Tensor> keys_;
  std::vector<at::Tensor> values_;
  std::vector<int32_t> holds_;
  // Taken from the back, so that few pages are ever touched.
  std::vector<int32_t> free_;
};

}  // namespace erode
