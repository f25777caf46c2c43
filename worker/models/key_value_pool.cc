#include "worker/models/key_value_pool.h"

#include <numeric>

#include "worker/models/memory.h"

namespace erode {

KeyValuePool::KeyValuePool(const Decoder& decoder, int32_t slots) : holds_(slots), free_(slots) {
  const DecoderConfig& config = decoder.config;
  const at::Tensor all = AllocateResident(
      {2, config.blocks, slots, config.key_value_heads, config.head_size}, decoder.options());
  keys_ = all[0].unbind();
  values_ = all[1].unbind();
  std::iota(free_.rbegin(), free_.rend(), 0);
}

int64_t KeyValuePool::BytesPerSlot(const Decoder& decoder) {
  const DecoderConfig& config = decoder.config;
  return decoder.head().element_size() * 2 * config.blocks * config.key_value_heads *
         config.head_size;
}

int32_t KeyValuePool::Take() {
  const int32_t slot = free_.back();
  free_.pop_back();
  holds_[slot] = 1;
  return slot;
}

void KeyValuePool::Hold(std::span<const int32_t> slots) {
  for (const int32_t slot : slots) ++holds_[slot];
}

void KeyValuePool::Release(std::span<const int32_t> slots) {
  for (const int32_t slot : slots) {
    if (--holds_[slot] == 0) free_.push_back(slot);
  }
}

void KeyValuePool::Store(int block, const at::Tensor& slots, const at::Tensor& keys,
                         const at::Tensor& values) {
  keys_[block].index_copy_(0, slots, keys);
  values_[block].index_copy_(0, slots, values);
}

}  // namespace erode
