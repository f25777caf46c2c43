#include "worker/analysis/nnls.h"

#include <algorithm>
#include <cmath>

#include "worker/models/kernel.h"

namespace erode {
namespace {

// The share of a column's squared length that must lie outside the active ones' span.
constexpr double kIndependent = 1e-11;
// Of the largest product: a smaller slope is rounding.
constexpr double kFlat = 1e-11;
// Each column seldom joins more than once, so only rounding could make a search this long.
constexpr int64_t kMaxJoinsPerColumn = 10;

ERODE_VECTORIZED int64_t FindSteepest(const double* slopes, const double* free, int64_t count,
                                      double least) {
  double steepest = least;
#pragma omp simd reduction(max : steepest)
  for (int64_t i = 0; i < count; ++i) steepest = std::max(steepest, slopes[i] * free[i]);
  if (steepest <= least) return -1;
  int64_t found = 0;
#pragma omp simd reduction(max : found)
  for (int64_t i = 0; i < count; ++i) {
    found = std::max(found, slopes[i] * free[i] == steepest ? i : 0);
  }
  return found;
}

ERODE_VECTORIZED bool AnyNegative(const double* values, int64_t count) {
  int64_t negative = 0;
#pragma omp simd reduction(| : negative)
  for (int64_t i = 0; i < count; ++i) negative |= values[i] < 0 ? 1 : 0;
  return negative != 0;
}

}  // namespace

NonNegativeSolver::NonNegativeSolver(const Matrix& s)
    : gram_(TransposedProduct(s, s)),
      half_(gram_.stride()),
      basis_(std::min(s.rows(), s.columns()), 2 * half_),
      fit_(1, 2 * half_),
      scratch_(1, 2 * half_),
      free_(half_) {}

void NonNegativeSolver::Solve(const double* products, double* weights) {
  coordinates_.clear();
  std::fill_n(std::copy_n(products, half_, fit_[0]), half_, 0);
  std::fill_n(weights, half_, 0);
  std::fill_n(free_.begin(), gram_.rows(), 1);
  const double tolerance =
      kFlat * std::sqrt(Dot({products, free_.size()}, {products, free_.size()}));
  for (int64_t joins = 0; joins < kMaxJoinsPerColumn * gram_.rows(); ++joins) {
    const int64_t column = ChooseColumn(tolerance);
    if (column < 0) break;
    free_[column] = 0;
    if (!Activate(column)) continue;
    for (int64_t blocking = 0; (blocking = Approach(weights)) >= 0;) Deactivate(blocking);
  }
}

int64_t NonNegativeSolver::ChooseColumn(double tolerance) const {
  if (std::ssize(coordinates_) == basis_.rows()) return -1;
  return FindSteepest(fit_[0], free_.data(), half_, tolerance);
}

bool NonNegativeSolver::Activate(int64_t column) {
  const int64_t count = std::ssize(coordinates_);
  const std::span<double> row = RowOf(basis_, count);
  std::fill_n(std::copy_n(gram_[column], half_, row.begin()), half_, 0);
  row[half_ + column] = -1;
  SubtractRows(basis_, count, basis_[0] + column, basis_.stride(), row.data());
  if (row[column] <= kIndependent * gram_[column][column]) return false;
  const double scale = 1 / std::sqrt(row[column]);
  Scale(scale, row);
  AddScaled(-coordinates_.emplace_back(fit_[0][column] * scale), row, RowOf(fit_, 0));
  return true;
}

// A reflection of the basis leaves only its last vector with any weight on the column.
void NonNegativeSolver::Deactivate(int64_t column) {
  const int64_t last = std::ssize(coordinates_) - 1;
  const auto weight = [&](int64_t row) -> double& { return basis_[row][half_ + column]; };
  double square = 0;
  for (int64_t row = 0; row <= last; ++row) square += weight(row) * weight(row);
  const double length = std::copysign(std::sqrt(square), weight(last));

  // The vector that leaves is minus the rows' sum by those weights, made of unit length.
  const std::span<double> leaving = RowOf(scratch_, 0);
  std::ranges::fill(leaving, 0);
  SubtractRows(basis_, last + 1, &weight(0), basis_.stride(), leaving.data());
  Scale(1 / length, leaving);
  double coordinate = 0;
  for (int64_t row = 0; row <= last; ++row) coordinate -= weight(row) * coordinates_[row] / length;
  AddScaled(coordinate, leaving, RowOf(fit_, 0));

  AddScaled(-1, RowOf(basis_, last), leaving);
  coordinate -= coordinates_[last];
  const double scale = 1 / (length + weight(last));
  for (int64_t row = 0; row < last; ++row) {
    const double share = weight(row) * scale;
    AddScaled(share, leaving, RowOf(basis_, row));
    coordinates_[row] += share * coordinate;
    weight(row) = 0;
  }
  coordinates_.pop_back();
  fit_[0][half_ + column] = 0;
  // Those that were passed over as dependent may no longer be.
  for (int64_t each = 0; each < gram_.rows(); ++each) free_[each] = fit_[0][half_ + each] == 0;
}

int64_t NonNegativeSolver::Approach(double* weights) const {
  const double* fit = fit_[0] + half_;
  if (!AnyNegative(fit, half_)) {
    std::copy_n(fit, half_, weights);
    return -1;
  }
  int64_t blocking = -1;
  double step = 2;
  for (int64_t column = 0; column < gram_.rows(); ++column) {
    if (fit[column] >= 0) continue;
    if (const double reach = weights[column] / (weights[column] - fit[column]); reach < step) {
      step = reach;
      blocking = column;
    }
  }
  for (int64_t i = 0; i < half_; ++i) {
    weights[i] = std::max(weights[i] + (step * (fit[i] - weights[i])), 0.0);
  }
  if (blocking >= 0) weights[blocking] = 0;
  return blocking;
}

}  // namespace erode
