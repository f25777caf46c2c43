#include "worker/analysis/manifold.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "worker/erosion/random.h"

namespace erode {
namespace {

// The counter of a row's draw within its slice.
constexpr uint32_t kSliceDraw = ~uint32_t{0};

// The value that this share of the standard normal distribution lies below.
double NormalQuantile(double share) {
  if (share > 0.5) return -NormalQuantile(1 - share);
  // The distribution's logarithm is concave, so Newton's method rises to the answer from here.
  double value = -std::sqrt(-2 * std::log(share));
  while (true) {
    const double below = std::erfc(-value / std::numbers::sqrt2) / 2;
    const double density = std::exp(-value * value / 2) / std::sqrt(2 * std::numbers::pi);
    const double step = std::log(share / below) * below / density;
    value += step;
    if (step < 1e-6) return value;
  }
}

// Fills a padded row.
ERODE_VECTORIZED void FillNormals(StreamKey key, uint32_t sample, std::span<double> row) {
  // One vector's worth at a time, or short rows would take the loop's scalar ending.
  constexpr size_t kPairs = 16;
  for (size_t done = 0; done < row.size(); done += 2 * kPairs) {
    std::array<float, 2 * kPairs> values;
#pragma omp simd
    for (uint32_t i = 0; i < kPairs; ++i) {
      const ValuePair pair = Normals(Threefry(key, {sample, static_cast<uint32_t>(done) + i}));
      values[i] = pair.first;
      values[kPairs + i] = pair.second;
    }
    std::copy_n(values.begin(), std::min(values.size(), row.size() - done), &row[done]);
  }
}

}  // namespace

Matrix DrawDirections(StreamKey key, int64_t samples, int64_t first, int64_t count,
                      int64_t dimensions) {
  Matrix directions(count, dimensions + 1);
  for (int64_t index = 0; index < count; ++index) {
    const auto sample = static_cast<uint32_t>(first + index);
    const std::span<double> row = RowOf(directions, index);
    FillNormals(key, sample, row);
    std::ranges::fill(row.subspan(dimensions), 0);
    const double within = (Threefry(key, {sample, kSliceDraw}).first + 0.5) * 0x1p-32;
    row[dimensions] = NormalQuantile((sample + within) / static_cast<double>(samples));
  }
  return directions;
}

Manifold::Manifold(Matrix s, double kappa)
    : s_(std::move(s)), kappa_(kappa), solver_(s_), anchors_(1, s_.rows()) {}

void Manifold::Probe(Matrix directions) {
  const int64_t last = s_.rows() - 1;
  const int64_t count = directions.rows();
  for (int64_t sample = 0; sample < count; ++sample) directions[sample][last] += kappa_;
  const Matrix products = Product(directions, s_);
  Matrix weights(count, s_.columns());
  std::vector<bool> interior(count);
  for (int64_t sample = 0; sample < count; ++sample) {
    const double* own = products[sample];
    const int64_t nearest = std::max_element(own, own + s_.columns()) - own;
    interior[sample] = own[nearest] <= 0;
    if (interior[sample]) {
      weights[sample][nearest] = 1;
    } else {
      solver_.Solve(own, weights[sample]);
    }
  }

  Matrix projections = InnerProducts(weights, s_);
  for (int64_t sample = 0; sample < count; ++sample) {
    const std::span<double> anchor = RowOf(projections, sample);
    const std::span<double> direction = RowOf(directions, sample);
    if (!interior[sample]) squared_projections_ += Dot(anchor, anchor);
    // The row of ones has summed the weights.
    const double total = std::exchange(anchor[last], 0);
    Scale(total > 0 ? 1 / total : 0, anchor);
    direction[last] = 0;
    const double square = Dot(anchor, anchor);
    squared_anchors_ += square;
    AddScaled(1, anchor, RowOf(anchors_, 0));
    if (square > 0)
      cosines_ += Dot(direction, anchor) / std::sqrt(square * Dot(direction, direction));
  }
  samples_ += count;
}

ManifoldGeometry Manifold::Summarize() const {
  const auto samples = static_cast<double>(samples_);
  const double spread = squared_anchors_ - (Dot(anchors_.values(), anchors_.values()) / samples);
  const double cosine = cosines_ / samples;
  return {.capacity = samples / squared_projections_,
          .radius = std::sqrt(std::max(spread, 0.0) / samples),
          .dimension = static_cast<double>(s_.rows() - 1) * cosine * cosine};
}

}  // namespace erode
