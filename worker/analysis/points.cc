#include "worker/analysis/points.h"

#include <algorithm>
#include <cmath>

#include "worker/models/kernel.h"

namespace erode {
namespace {

template <typename Value>
ERODE_KERNEL void AddPoints(const Value* values, const Points& points, Members members,
                            double* __restrict sums) {
  for (const int32_t member : members) {
    const Value* point = values + (member * points.stride);
    for (int64_t i = 0; i < points.features; ++i) sums[i] += point[i];
  }
}

template <typename Value>
ERODE_KERNEL void SubtractOrigin(const Value* values, int64_t stride, Members members,
                                 const double* origin, int64_t count, Matrix& offsets) {
  for (int64_t row = 0; row < offsets.rows(); ++row) {
    const Value* point = values + (members[row] * stride);
    double* __restrict offset = offsets[row];
    for (int64_t i = 0; i < count; ++i) offset[i] = point[i] - origin[i];
    std::fill(offset + count, offset + offsets.columns(), 0);
  }
}

// Fills `offsets` with the features from `first` on, and with zeros past the last.
ERODE_VECTORIZED void FillOffsets(const Points& points, Members members, const double* origin,
                                  int64_t first, Matrix& offsets) {
  const int64_t count = std::min(offsets.columns(), points.features - first);
  if (const auto* const* floats = std::get_if<const float*>(&points.values)) {
    SubtractOrigin(*floats + first, points.stride, members, origin + first, count, offsets);
  } else {
    SubtractOrigin(std::get<const double*>(points.values) + first, points.stride, members,
                   origin + first, count, offsets);
  }
}

}  // namespace

ERODE_VECTORIZED void Average(const Points& points, Members members, double* mean) {
  std::fill_n(mean, points.features, 0);
  if (const auto* const* floats = std::get_if<const float*>(&points.values)) {
    AddPoints(*floats, points, members, mean);
  } else {
    AddPoints(std::get<const double*>(points.values), points, members, mean);
  }
  for (int64_t i = 0; i < points.features; ++i) mean[i] /= static_cast<double>(members.size());
}

std::string_view FindDegeneracy(const Points& points, Members members, const double* mean) {
  const std::span features(mean, points.features);
  if (!std::ranges::all_of(features, [](double value) { return std::isfinite(value); })) {
    return "non-finite: a value is NaN or infinite";
  }
  const auto all_equal = [&](const auto* values) {
    const auto* first = values + (members.front() * points.stride);
    return std::ranges::all_of(members, [&](int32_t member) {
      return std::equal(first, first + points.features, values + (member * points.stride));
    });
  };
  if (!std::visit(all_equal, points.values)) return "";
  return std::ranges::count(features, 0) == points.features
             ? "dead: every value is zero"
             : "constant: all the points are the same";
}

Matrix ReadOffsets(const Points& points, Members members, const double* origin) {
  Matrix offsets(std::ssize(members), points.features);
  FillOffsets(points, members, origin, 0, offsets);
  return offsets;
}

OffsetProducts MultiplyOffsets(const Points& points, Members members, const double* origin,
                               const Matrix& axes) {
  const int64_t count = std::ssize(members);
  OffsetProducts products{{count, count}, {axes.rows(), count}};
  const int64_t pieces = (points.features + kCachedColumns - 1) / kCachedColumns;
  Matrix offsets(count, Matrix::RoundUp((points.features + pieces - 1) / pieces));
  for (int64_t first = 0; first < points.features; first += offsets.columns()) {
    FillOffsets(points, members, origin, first, offsets);
    AddInnerProducts(offsets, 0, offsets, products.gram);
    AddInnerProducts(axes, first, offsets, products.projections);
  }
  Mirror(products.gram);
  return products;
}

}  // namespace erode
