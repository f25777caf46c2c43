// Small matrices of doubles. Their products are not left to a BLAS, whose order of summation may
// follow the number of threads, and whose calls cost more than the work at these sizes.
#pragma once

#include <cstdint>
#include <span>

#include "worker/models/aligned_vector.h"

namespace erode {

// By rows. It starts as zeros, and zeros pad it to whole tiles.
class Matrix {
 public:
  static constexpr int64_t kTileRows = 4;
  static constexpr int64_t kTileColumns = 8;

  static int64_t RoundUp(int64_t count, int64_t unit = kTileColumns) {
    return (count + unit - 1) / unit * unit;
  }

  Matrix() = default;
  Matrix(int64_t rows, int64_t columns)
      : rows_(rows),
        columns_(columns),
        stride_(RoundUp(columns)),
        values_(RoundUp(rows, kTileRows) * stride_) {}

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  // The length of a row with its padding.
  int64_t stride() const { return stride_; }

  double* operator[](int64_t row) { return values_.data() + (row * stride_); }
  const double* operator[](int64_t row) const { return values_.data() + (row * stride_); }

  // With the padding, which must stay zero.
  std::span<double> values() { return values_; }
  std::span<const double> values() const { return values_; }

  Matrix Transposed() const;

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t stride_ = 0;
  AlignedVector<double> values_;
};

// So many columns of two tiles of rows stay in the first-level cache.
inline constexpr int64_t kCachedColumns = 504;

// a b
Matrix Product(const Matrix& a, const Matrix& b);

// aᵀ b
Matrix TransposedProduct(const Matrix& a, const Matrix& b);

// a bᵀ
Matrix InnerProducts(const Matrix& a, const Matrix& b);

// Adds a bᵀ to `sums`, taking as many columns of `a` as `b` has, from `first_column`, which starts
// a tile. If `a` is `b`, `sums` is complete only on and below its diagonal.
void AddInnerProducts(const Matrix& a, int64_t first_column, const Matrix& b, Matrix& sums);

// Copies what lies below the diagonal to above it.
void Mirror(Matrix& square);

// Takes weights[i * step] times row i from `target`, for each i below `count`. `target` is a
// padded row of a matrix as wide as `rows`.
void SubtractRows(const Matrix& rows, int64_t count, const double* weights, int64_t step,
                  double* target);

// These take whole padded rows, or whole matrices, of equal size.
double Dot(std::span<const double> a, std::span<const double> b);
void AddScaled(double factor, std::span<const double> values, std::span<double> target);
void Scale(double factor, std::span<double> target);

inline std::span<double> RowOf(Matrix& matrix, int64_t row) {
  return matrix.values().subspan(row * matrix.stride(), matrix.stride());
}

inline std::span<const double> RowOf(const Matrix& matrix, int64_t row) {
  return matrix.values().subspan(row * matrix.stride(), matrix.stride());
}

}  // namespace erode
