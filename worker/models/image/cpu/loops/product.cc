// The products are not left to a BLAS, whose order of summation may follow the number of threads
// and rows.
#include <algorithm>

#include "worker/models/image/cpu/loops/loops.h"

namespace erode::cpu::ERODE_ISA {
namespace {

// Three vectors of this many rows fill the registers.
constexpr int kRows = kLanes == 16 ? 8 : 4;
// A pass over this much of the depth and the rows stays in the caches.
constexpr int64_t kPassDepth = 256;
constexpr int64_t kPassRows = 128;

struct Pass {
  int64_t first_row;
  int64_t last_row;
  int64_t first_depth;
  int64_t depth;
};

template <size_t Vectors>
ERODE_KERNEL void StoreRow(const std::array<Floats, Vectors>& sums,
                           const std::array<int64_t, Vectors>& at, bool add, float* row) {
#pragma GCC unroll 3
  for (size_t v = 0; v < Vectors; ++v)
    Store(add ? sums[v] + Load(row + at[v]) : sums[v], row + at[v]);
}

// Computes `Vectors` vectors of each row, from `column` on.
template <int Vectors>
void MultiplyColumns(const Product& product, const Pass& pass, int64_t column) {
  const bool add = product.add || pass.first_depth > 0;
  const Matrices result = product.result;
  const int64_t left_step = product.left_column;
  const int64_t right_step = product.right.row;
  std::array<int64_t, Vectors> right_at;
  std::array<int64_t, Vectors> result_at;
  for (int64_t v = 0; v < Vectors; ++v) {
    right_at[v] = ColumnOffset(product.right, column + (v * kLanes));
    result_at[v] = ColumnOffset(result, column + (v * kLanes));
  }
  for (int64_t first = pass.first_row; first < pass.last_row; first += kRows) {
    // Past the end, the last row is computed again and dropped.
    const int64_t rows = std::min<int64_t>(kRows, pass.last_row - first);
    std::array<int64_t, kRows> left_at;
    for (int64_t r = 0; r < kRows; ++r) left_at[r] = std::min(r, rows - 1) * product.left_row;
    const float* left = product.left + (first * product.left_row) + (pass.first_depth * left_step);
    const float* right = product.right.values + (pass.first_depth * right_step);
    std::array<std::array<Floats, Vectors>, kRows> sums = {};
    for (int64_t d = pass.depth; d > 0; --d, left += left_step, right += right_step) {
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] += left[left_at[r]] * Load(right + right_at[v]);
        }
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      if (r < rows) StoreRow(sums[r], result_at, add, result.values + ((first + r) * result.row));
    }
  }
}

void MultiplyPass(const Product& product, const Pass& pass) {
  const int64_t vectors = product.strips * kStrip / kLanes;
  for (int64_t done = 0; done < vectors;) {
    if (const int64_t left = vectors - done; left == 1) {
      MultiplyColumns<1>(product, pass, done * kLanes);
      done += 1;
    } else if (left == 2 || left == 4) {
      MultiplyColumns<2>(product, pass, done * kLanes);
      done += 2;
    } else {
      MultiplyColumns<3>(product, pass, done * kLanes);
      done += 3;
    }
  }
}

}  // namespace

void Multiply(const Product& product) {
  for (int64_t depth = 0; depth < product.depth; depth += kPassDepth) {
    for (int64_t row = 0; row < product.rows; row += kPassRows) {
      MultiplyPass(product, {row, std::min(row + kPassRows, product.rows), depth,
                             std::min(kPassDepth, product.depth - depth)});
    }
  }
}

}  // namespace erode::cpu::ERODE_ISA
