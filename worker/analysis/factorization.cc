#include "worker/analysis/factorization.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "worker/models/kernel.h"

namespace erode {
namespace {

// A pivot as small as this costs as many digits in later rows as dropping it would.
constexpr double kLeastPivot = 1e-8;
constexpr double kOrthogonal = 1e-12;
constexpr int kMaxSweeps = 40;

// Turns two rows, of these squared lengths, in their plane until they are orthogonal. Says whether
// they had to be turned.
ERODE_VECTORIZED bool Rotate(std::span<double> a, double& a_square, std::span<double> b,
                             double& b_square) {
  const double product = Dot(a, b);
  if (std::abs(product) <= kOrthogonal * std::sqrt(a_square * b_square)) return false;
  const double ratio = (b_square - a_square) / (2 * product);
  const double tangent = std::copysign(1, ratio) / (std::abs(ratio) + std::sqrt(1 + ratio * ratio));
  const double cosine = 1 / std::sqrt(1 + (tangent * tangent));
#pragma omp simd
  for (size_t i = 0; i < a.size(); ++i) {
    const double first = a[i];
    a[i] = cosine * (first - tangent * b[i]);
    b[i] = cosine * (b[i] + tangent * first);
  }
  a_square = std::max(a_square - (tangent * product), 0.0);
  b_square = std::max(b_square + (tangent * product), 0.0);
  return true;
}

}  // namespace

Matrix Cholesky(const Matrix& gram, double noise) {
  Matrix factor = gram;
  for (int64_t row = 0; row < factor.rows(); ++row) {
    SubtractRows(factor, row, factor[0] + row, factor.stride(), factor[row]);
    const double pivot = factor[row][row];
    std::fill_n(factor[row], row, 0);
    const bool independent = pivot > std::max(kLeastPivot * gram[row][row], noise);
    Scale(independent ? 1 / std::sqrt(pivot) : 0, RowOf(factor, row));
  }
  return factor;
}

void Orthonormalize(Matrix& rows) {
  const Matrix factor = Cholesky(InnerProducts(rows, rows));
  for (int64_t row = 0; row < rows.rows(); ++row) {
    SubtractRows(rows, row, factor[0] + row, factor.stride(), rows[row]);
    Scale(factor[row][row] > 0 ? 1 / factor[row][row] : 0, RowOf(rows, row));
  }
}

// One-sided Jacobi rotations (Hestenes 1958) on the Cholesky factor.
Matrix PrincipalCoordinates(const Matrix& gram) {
  Matrix factor = Cholesky(gram);
  // The squared length and the index of each row that is not zero.
  std::vector<std::pair<double, int64_t>> rows;
  for (int64_t row = 0; row < factor.rows(); ++row) {
    if (factor[row][row] > 0) rows.emplace_back(0, row);
  }
  bool turned = true;
  for (int sweep = 0;; ++sweep) {
    for (auto& [square, row] : rows) square = Dot(RowOf(factor, row), RowOf(factor, row));
    std::ranges::sort(rows, std::greater());
    if (!std::exchange(turned, false) || sweep == kMaxSweeps) break;
    for (auto a = rows.begin(); a != rows.end(); ++a) {
      for (auto b = a + 1; b != rows.end(); ++b) {
        turned |= Rotate(RowOf(factor, a->second), a->first, RowOf(factor, b->second), b->first);
      }
    }
  }
  while (!rows.empty() && rows.back().first <= kLeastPivot * rows.front().first) rows.pop_back();
  Matrix coordinates(std::ssize(rows), gram.rows());
  for (int64_t axis = 0; axis < coordinates.rows(); ++axis) {
    std::ranges::copy(RowOf(factor, rows[axis].second), coordinates[axis]);
  }
  return coordinates;
}

}  // namespace erode
