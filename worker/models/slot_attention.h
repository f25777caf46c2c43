#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/tensors.h"

namespace erode {

// Attention in which each row sees a list of slots of its own. Made once for a batch, and used in
// every block.
class SlotAttention {
 public:
  // A path for each row, none of them empty. What they point to must outlive this. Slots can be
  // read `in_place` only as fp32 on the CPU.
  SlotAttention(std::vector<std::span<const int32_t>> paths, bool in_place);

  // Takes queries [rows, heads, size], and contiguous keys and values [slots, key_value_heads,
  // size]. Returns [rows, heads * size].
  at::Tensor Attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                    double scale) const;

 private:
  std::vector<std::span<const int32_t>> paths_;
  // Unless the slots are read in place: the paths padded to one length,
  // [rows * length], and which of those count, [rows, 1, 1, length].
  Roaming slots_;
  Roaming mask_;
};

}  // namespace erode
