#include "worker/analysis/matrix.h"

#include <algorithm>
#include <array>

#include "worker/models/kernel.h"
#include "worker/models/wide_vectors.h"

namespace erode {
namespace {

constexpr int kRows = Matrix::kTileRows;

// A tile of sums, kRows by `Columns` vectors, fills half the registers of one kind of processor.
template <int Size, int Columns>
struct Registers {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef double Doubles __attribute__((vector_size(Size * 8), may_alias));
  static constexpr int kSize = Size;
  static constexpr int kColumns = Columns;
};

using Wide = Registers<8, 4>;
using Narrow = Registers<4, 2>;

// The left side of a product, whose element (i, j) is values[i * row_step + j * column_step].
struct Weights {
  const double* values;
  int64_t row_step;
  int64_t column_step;
  int64_t columns;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vectors' attributes.

// Does `Columns` vectors of `Rows` rows. In `right` and `target`, a row is `stride` vectors.
template <typename R, int Rows, int Columns, bool Subtract>
ERODE_KERNEL void MultiplyTile(const Weights& left, const typename R::Doubles* right,
                               int64_t stride, typename R::Doubles* target) {
  typename R::Doubles sums[Rows][Columns] = {};
  const double* weights = left.values;
  for (int64_t i = 0; i < left.columns; ++i, weights += left.column_step, right += stride) {
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
      for (int column = 0; column < Columns; ++column) {
        sums[row][column] += weights[row * left.row_step] * right[column];
      }
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
    for (int column = 0; column < Columns; ++column) {
      auto& place = target[(row * stride) + column];
      place = Subtract ? place - sums[row][column] : sums[row][column];
    }
  }
}

// Does whole rows from vector `done` on, in tiles of at most `Columns`.
template <typename R, int Rows, int Columns, bool Subtract>
ERODE_KERNEL void MultiplyRows(const Weights& left, const Matrix& right, double* target,
                               int64_t done = 0) {
  const int64_t stride = right.stride() / R::kSize;
  // A last tile of one vector would wait on each of its sums.
  for (; done + Columns <= stride && (Columns < 3 || done + Columns + 1 != stride);
       done += Columns) {
    MultiplyTile<R, Rows, Columns, Subtract>(left,
                                             reinterpret_cast<const R::Doubles*>(right[0]) + done,
                                             stride, reinterpret_cast<R::Doubles*>(target) + done);
  }
  if constexpr (Columns > 1) {
    if (done < stride) MultiplyRows<R, Rows, Columns - 1, Subtract>(left, right, target, done);
  }
}

// Adds the products of kRows rows of `a` with R::kColumns rows of `b`.
template <typename R>
ERODE_KERNEL void AddInnerTile(const double* a, int64_t a_stride, const double* b, int64_t b_stride,
                               int64_t length, double* target, int64_t target_stride) {
  using Doubles = R::Doubles;
  Doubles sums[kRows][R::kColumns] = {};
  for (int64_t i = 0; i < length; i += R::kSize) {
    Doubles right[R::kColumns];
#pragma GCC unroll 4
    for (int column = 0; column < R::kColumns; ++column) {
      right[column] = *reinterpret_cast<const Doubles*>(b + (column * b_stride) + i);
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const Doubles left = *reinterpret_cast<const Doubles*>(a + (row * a_stride) + i);
#pragma GCC unroll 4
      for (int column = 0; column < R::kColumns; ++column)
        sums[row][column] += left * right[column];
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int column = 0; column < R::kColumns; ++column) {
      const Doubles lanes = sums[row][column];
      double sum = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
      if constexpr (R::kSize == 8) sum += (lanes[4] + lanes[6]) + (lanes[5] + lanes[7]);
      target[(row * target_stride) + column] += sum;
    }
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

template <typename R>
ERODE_KERNEL void AddInnerTiles(const Matrix& a, int64_t first_column, const Matrix& b,
                                Matrix& sums) {
  const int64_t columns = std::min(b.stride(), a.stride() - first_column);
  for (int64_t done = 0; done < columns; done += kCachedColumns) {
    for (int64_t row = 0; row < a.rows(); row += kRows) {
      const int64_t end = &a == &b ? row + kRows : b.rows();
      for (int64_t other = 0; other < end; other += R::kColumns) {
        AddInnerTile<R>(a[row] + first_column + done, a.stride(), b[other] + done, b.stride(),
                        std::min(kCachedColumns, columns - done), sums[row] + other, sums.stride());
      }
    }
  }
}

ERODE_VECTORIZED void Multiply(Weights left, const Matrix& right, Matrix& product) {
  for (int64_t row = 0; row < product.rows(); row += kRows, left.values += kRows * left.row_step) {
    if (HasWideVectors()) {
      MultiplyRows<Wide, kRows, Wide::kColumns, false>(left, right, product[row]);
    } else {
      MultiplyRows<Narrow, kRows, Narrow::kColumns, false>(left, right, product[row]);
    }
  }
}

}  // namespace

Matrix Matrix::Transposed() const {
  Matrix transposed(columns_, rows_);
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t column = 0; column < columns_; ++column) {
      transposed[column][row] = (*this)[row][column];
    }
  }
  return transposed;
}

Matrix Product(const Matrix& a, const Matrix& b) {
  Matrix product(a.rows(), b.columns());
  Multiply({a[0], a.stride(), 1, a.columns()}, b, product);
  return product;
}

Matrix TransposedProduct(const Matrix& a, const Matrix& b) {
  Matrix product(a.columns(), b.columns());
  Multiply({a[0], 1, a.stride(), a.rows()}, b, product);
  return product;
}

Matrix InnerProducts(const Matrix& a, const Matrix& b) {
  Matrix products(a.rows(), b.rows());
  AddInnerProducts(a, 0, b, products);
  if (&a == &b) Mirror(products);
  return products;
}

ERODE_VECTORIZED void AddInnerProducts(const Matrix& a, int64_t first_column, const Matrix& b,
                                       Matrix& sums) {
  if (HasWideVectors()) {
    AddInnerTiles<Wide>(a, first_column, b, sums);
  } else {
    AddInnerTiles<Narrow>(a, first_column, b, sums);
  }
}

void Mirror(Matrix& square) {
  for (int64_t row = 0; row < square.rows(); ++row) {
    for (int64_t column = 0; column < row; ++column) square[column][row] = square[row][column];
  }
}

ERODE_VECTORIZED void SubtractRows(const Matrix& rows, int64_t count, const double* weights,
                                   int64_t step, double* target) {
  if (HasWideVectors()) {
    MultiplyRows<Wide, 1, 8, true>({weights, 0, step, count}, rows, target);
  } else {
    MultiplyRows<Narrow, 1, 8, true>({weights, 0, step, count}, rows, target);
  }
}

ERODE_VECTORIZED double Dot(std::span<const double> a, std::span<const double> b) {
  // Enough separate sums that none waits for the one before.
  constexpr size_t kLanes = 32;
  std::array<double, kLanes> sums{};
  size_t done = 0;
  for (; done + kLanes <= a.size(); done += kLanes) {
#pragma GCC unroll 32
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[done + lane] * b[done + lane];
  }
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = done; i < a.size(); ++i) sum += a[i] * b[i];
#pragma omp simd reduction(+ : sum)
  for (size_t lane = 0; lane < kLanes; ++lane) sum += sums[lane];
  return sum;
}

ERODE_VECTORIZED void AddScaled(double factor, std::span<const double> values,
                                std::span<double> target) {
#pragma omp simd
  for (size_t i = 0; i < values.size(); ++i) target[i] += factor * values[i];
}

ERODE_VECTORIZED void Scale(double factor, std::span<double> target) {
  for (double& value : target) value *= factor;
}

}  // namespace erode
