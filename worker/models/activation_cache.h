#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include <ATen/core/Tensor.h>

namespace erode {

// The intact model's residual stream at the start of a block, for all the batches of a tree. It
// stays within its budget by dropping what was used least recently.
class ActivationCache {
 public:
  struct Entry {
    uint64_t tree;
    int block;
    int64_t bytes;
    // [the tree's rows, width]
    at::Tensor hidden;
    // Only for prompts: those of each block below, [2, rows, key_value_heads, head_size].
    std::vector<at::Tensor> keys_and_values;
  };

  explicit ActivationCache(int64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // The tree's entry for the highest block up to `block`, or null. It is good until the next call.
  const Entry* Find(uint64_t tree, int block) {
    auto best = entries_.end();
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->tree != tree || entry->block > block) continue;
      if (best == entries_.end() || entry->block > best->block) best = entry;
    }
    if (best == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, best);
    return &entries_.front();
  }

  // Frees `bytes` for an entry at `block` if it can, and says whether it did. What other trees
  // have at that block is kept, or evaluations that take turns would each evict the other's. So is
  // the entry found last, if `spare_latest`.
  bool MakeRoom(int64_t bytes, int block, bool spare_latest) {
    const auto spared = [&](const Entry& entry) {
      return entry.block == block || (spare_latest && &entry == &entries_.front());
    };
    int64_t needed = bytes;
    for (const Entry& entry : entries_) needed += spared(entry) ? entry.bytes : 0;
    if (needed > budget_bytes_) return false;
    for (auto entry = entries_.end(); used_bytes() + bytes > budget_bytes_;) {
      if (!spared(*--entry)) entry = entries_.erase(entry);
    }
    return true;
  }

  void Add(Entry entry) { entries_.push_front(std::move(entry)); }

  void Clear() { entries_.clear(); }

  int64_t used_bytes() const {
    int64_t bytes = 0;
    for (const Entry& entry : entries_) bytes += entry.bytes;
    return bytes;
  }

 private:
  int64_t budget_bytes_;
  // The latest used first.
  std::list<Entry> entries_;
};

}  // namespace erode
