#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

namespace erode {

// Attention in which each row sees a list of slots of its own. Made once for a batch, and used in
// every block.
class SlotAttention {
 public:
  // A path for each row, none of them empty. What they point to must outlive this.
  SlotAttention(std::vector<std::span<const int32_t>> paths, const at::TensorOptions& options);

  // Takes queries [rows, heads, size], and contiguous keys and values [slots, key_value_heads,
  // size]. Returns [rows, heads * size].
  at::Tensor Attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                    double scale) const;

 private:
  std::vector<std::span<const int32_t>> paths_;
  // Unless the slots are read in place, as fp32 on the CPU is: the paths padded to one length,
  // [rows * length], and which of those count, [rows, 1, 1, length].
  at::Tensor slots_;
  at::Tensor mask_;
};

}  // namespace erode
