#include "worker/models/tree_attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <ATen/ops/cat.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "worker/models/footprint.h"

namespace erode {
namespace {

// NaN in any row that holds NaN or infinity, and 0 in the others.
at::Tensor RowTaint(const at::Tensor& tensor) { return tensor.flatten(1).mul(0).sum(1); }

}  // namespace

TreeAttention::TreeAttention(const TokenBatch& batch, at::ScalarType dtype)
    : batch_(batch), dtype_(dtype) {
  for (int32_t row = 0; row < batch.rows(); row += tiles_.back().rows) {
    // Masked pairs are wasted work, so tiles are large only below a long path.
    const int32_t rows = std::clamp(batch.positions[row], 64, kMostTileRows);
    tiles_.push_back(MakeTile(row, std::min(rows, batch.rows() - row)));
  }
}

TreeAttention::Tile TreeAttention::MakeTile(int32_t first_row, int32_t rows) const {
  std::vector<int32_t> slots = AncestorSlots(batch_, first_row);
  const auto ancestors = static_cast<int32_t>(slots.size());
  const int32_t own_slot = batch_.carried + first_row;
  for (int32_t row = 0; row < rows; ++row) slots.push_back(own_slot + row);
  const int32_t width = ancestors + rows;

  std::vector<float> mask(static_cast<size_t>(rows) * width,
                          -std::numeric_limits<float>::infinity());
  const auto line = [&](int64_t row) { return mask.begin() + (row * width); };
  for (int32_t row = 0; row < rows; ++row) {
    const int32_t parent = batch_.parents[first_row + row];
    if (parent >= own_slot) {
      std::copy_n(line(parent - own_slot), width, line(row));
    } else {
      std::fill_n(line(row), batch_.positions[first_row + row], 0);
    }
    line(row)[ancestors + row] = 0;
  }

  Tile tile{first_row, rows, slots.front(), width};
  if (slots.back() - slots.front() >= width) tile.slots = Roaming(slots);
  tile.mask = Roaming(ToTensor(mask, at::kCPU, dtype_).view({rows, width}));
  return tile;
}

at::Tensor TreeAttention::AttendTile(const Tile& tile, const at::Tensor& queries,
                                     const at::Tensor& keys, const at::Tensor& values,
                                     double scale) {
  const auto by_head = [](const at::Tensor& rows) { return rows.transpose(0, 1).unsqueeze(0); };
  const auto visible = [&](const at::Tensor& all) {
    return by_head(tile.slots.defined() ? all.index_select(0, tile.slots.Beside(all))
                                        : all.narrow(0, tile.first_slot, tile.slot_count));
  };
  return at::scaled_dot_product_attention(by_head(queries.narrow(0, tile.first_row, tile.rows)),
                                          visible(keys), visible(values), tile.mask.Beside(queries),
                                          /*dropout_p=*/0, /*is_causal=*/false, scale,
                                          /*enable_gqa=*/queries.size(1) != keys.size(1))
      .squeeze(0)
      .transpose(0, 1);
}

at::Tensor TreeAttention::Attend(const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, double scale) const {
  std::vector<at::Tensor> parts;
  parts.reserve(tiles_.size());
  for (const Tile& tile : tiles_) parts.push_back(AttendTile(tile, queries, keys, values, scale));
  const at::Tensor output = at::cat(parts);
  if (std::isfinite(output.sum(at::kFloat).item<float>())) return output.flatten(1);

  // A mask does not stop NaN, so one overflowing item would spoil its neighbours. Rows that went
  // wrong with a sound query are done again alone.
  const at::Tensor suspects =
      RowTaint(output).isnan().logical_and(RowTaint(queries).eq(0)).nonzero().cpu();
  for (int64_t i = 0; i < suspects.size(0); ++i) {
    const auto row = suspects[i].item<int32_t>();
    output.narrow(0, row, 1).copy_(AttendTile(MakeTile(row, 1), queries, keys, values, scale));
  }
  return output.flatten(1);
}

}  // namespace erode
