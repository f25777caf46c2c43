#include "worker/models/key_value_pool.h"

#include <numeric>

namespace erode {

KeyValuePool::KeyValuePool(const Decoder& decoder, int32_t slots) : holds_(slots), free_(slots) {
  for (const at::Tensor& block : decoder.AllocateKeys(decoder.config.blocks, slots)) {
    keys_.push_back(block[0]);
    values_.push_back(block[1]);
  }
  std::iota(free_.rbegin(), free_.rend(), 0);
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

void KeyValuePool::Store(int block, const Roaming& slots, const at::Tensor& keys,
                         const at::Tensor& values) {
  keys_[block].index_copy_(0, slots.Beside(keys), keys);
  values_[block].index_copy_(0, slots.Beside(values), values);
}

}  // namespace erode
