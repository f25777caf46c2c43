#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/tensors.h"
#include "worker/models/token_tree.h"

namespace erode {

// Attention in which each row of a batch sees its ancestors and itself. Made once for a batch,
// which must outlive it, and used in every block.
class TreeAttention {
 public:
  TreeAttention(const TokenBatch& batch, at::ScalarType dtype);

  // Takes queries [rows, heads, size], and keys and values [slots, key_value_heads, size].
  // Returns [rows, heads * size].
  at::Tensor Attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                    double scale) const;

 private:
  // Consecutive rows. In depth-first order they can see only each other and the first one's
  // ancestors, so the cost follows the depth of the tree and not the size of the batch.
  struct Tile {
    int32_t first_row;
    int32_t rows;
    // The ancestors, then the rows. `slots` is undefined when they run on from `first_slot`.
    int32_t first_slot;
    int32_t slot_count;
    Roaming slots;
    // [rows, slot_count]: 0 where a row may look, and -infinity elsewhere.
    Roaming mask;
  };

  Tile MakeTile(int32_t first_row, int32_t rows) const;
  static at::Tensor AttendTile(const Tile& tile, const at::Tensor& queries, const at::Tensor& keys,
                               const at::Tensor& values, double scale);

  const TokenBatch& batch_;
  at::ScalarType dtype_;
  std::vector<Tile> tiles_;
};

}  // namespace erode
