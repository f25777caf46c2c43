#include "worker/analysis/geometry.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <numeric>
#include <optional>

#include "worker/analysis/factorization.h"
#include "worker/analysis/shared_factors.h"
#include "worker/analysis/streams.h"
#include "worker/erosion/random.h"

namespace erode {
namespace {

constexpr int64_t kDirectionsAtOnce = 256;
// These are ratios of squared lengths. Below the first, a centre has no direction to speak of.
constexpr double kShortestCenter = 1e-10;
// What is left when doubles cancel: in a difference of products, and in one of coordinates.
constexpr double kProductNoise = 1e-13;
constexpr double kCoordinateNoise = 1e-24;

constexpr std::string_view kCentral = "unstable: a class's centre lies at the mean of all";
constexpr std::string_view kSwallowed =
    "unstable: the centres span too few dimensions, and a shared factor swallows one";

LayerGeometry Undefined(std::string_view reason) {
  return {.undefined_reason = std::string(reason)};
}

template <typename Visit>
void ForEachClass(const Classes& classes, Visit visit) {
  // No exception may leave a parallel loop, and memory can run out in one.
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
  for (int64_t index = 0; index < std::ssize(classes); ++index) {
    try {
      visit(index);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

std::vector<int32_t> Join(const Classes& classes) {
  std::vector<int32_t> all;
  for (const std::vector<int32_t>& members : classes) {
    all.insert(all.end(), members.begin(), members.end());
  }
  return all;
}

std::vector<double> Diagonal(const Matrix& square) {
  std::vector<double> diagonal(square.rows());
  for (int64_t i = 0; i < square.rows(); ++i) diagonal[i] = square[i][i];
  return diagonal;
}

// Takes factors from the centres' principal axes to the space of the features.
Matrix InFeatures(const Matrix& factors, Matrix centers, const Matrix& means) {
  for (int64_t axis = 0; axis < centers.rows(); ++axis) {
    const std::span<double> row = RowOf(centers, axis);
    Scale(1 / Dot(row, row), row);
    // Weights that sum to zero give the same for the means as for their offsets from any origin.
    const double mean = std::reduce(row.begin(), row.end()) / static_cast<double>(means.rows());
    for (double& weight : row.first(means.rows())) weight -= mean;
  }
  Matrix axes = Product(Product(factors, centers), means);
  Orthonormalize(axes);
  return axes;
}

// The squared distance from the mean of all points to each centre, once the factors are out.
std::vector<double> SquaredLengths(const Matrix& factors, Matrix centers, const Classes& classes) {
  AddScaled(-1, TransposedProduct(factors, Product(factors, centers)).values(), centers.values());
  std::vector<double> squares(classes.size());
  for (int64_t axis = 0; axis < centers.rows(); ++axis) {
    double sum = 0;
    double points = 0;
    for (size_t i = 0; i < classes.size(); ++i) {
      sum += centers[axis][i] * static_cast<double>(classes[i].size());
      points += static_cast<double>(classes[i].size());
    }
    for (size_t i = 0; i < classes.size(); ++i) {
      squares[i] += std::pow(centers[axis][i] - (sum / points), 2);
    }
  }
  return squares;
}

// The offsets of a class's points from its mean with the factors out, as [dimensions, points], in
// as few dimensions as there are features or points.
Matrix ReduceOffsets(const Points& points, Members members, const double* mean,
                     const Matrix& factors) {
  if (points.features < std::ssize(members)) {
    Matrix offsets = ReadOffsets(points, members, mean);
    AddScaled(-1, Product(InnerProducts(offsets, factors), factors).values(), offsets.values());
    return offsets.Transposed();
  }
  auto [gram, projections] = MultiplyOffsets(points, members, mean, factors);
  const double noise = kProductNoise * std::ranges::max(Diagonal(gram));
  AddScaled(-1, TransposedProduct(projections, projections).values(), gram.values());
  return Cholesky(gram, noise);
}

// Gives nothing if the centre, of this squared length, is lost among the points.
std::optional<ManifoldGeometry> MeasureClass(const Matrix& offsets, double center_square,
                                             StreamKey key, const GeometryOptions& options) {
  const double spread =
      Dot(offsets.values(), offsets.values()) / static_cast<double>(offsets.columns());
  if (center_square <= kShortestCenter * spread) return std::nullopt;
  const int64_t dimensions = offsets.rows();
  Matrix s(dimensions + 1, offsets.columns());
  if (spread > kCoordinateNoise * center_square) {
    AddScaled(1 / std::sqrt(center_square), offsets.values(), s.values());
  }
  std::fill_n(s[dimensions], s.columns(), 1);
  Manifold manifold(std::move(s), options.kappa);
  for (int64_t first = 0; first < options.samples; first += kDirectionsAtOnce) {
    const int64_t count = std::min(kDirectionsAtOnce, options.samples - first);
    manifold.Probe(DrawDirections(key, options.samples, first, count, dimensions));
  }
  return manifold.Summarize();
}

bool AnyIsLost(const std::vector<double>& squares) {
  return std::ranges::min(squares) <= kShortestCenter * std::ranges::max(squares);
}

}  // namespace

LayerGeometry MeasureGeometry(const Points& points, const Classes& classes,
                              const GeometryOptions& options) {
  const auto count = static_cast<int32_t>(classes.size());
  Matrix means(count, points.features);
  ForEachClass(classes, [&](int64_t index) { Average(points, classes[index], means[index]); });
  const Points as_points{means[0], points.features, means.stride()};
  const std::vector<int32_t> all_means = EqualClasses(1, count).front();
  std::vector<double> origin(points.features);
  Average(as_points, all_means, origin.data());
  const std::string_view degeneracy = FindDegeneracy(points, Join(classes), origin.data());
  if (!degeneracy.empty()) return Undefined(degeneracy);

  Matrix gram = MultiplyOffsets(as_points, all_means, origin.data()).gram;
  if (AnyIsLost(Diagonal(gram))) return Undefined(kCentral);
  // At unit size, no product of the search overflows.
  const double unit = std::ranges::max(Diagonal(gram));
  Scale(1 / unit, gram.values());
  const Matrix centers = PrincipalCoordinates(gram);
  std::optional<Matrix> factors = FindSharedFactors(centers);
  if (!factors.has_value()) {
    if (centers.rows() < count - 1) return Undefined(kSwallowed);
    factors.emplace(0, centers.rows());
  }
  const std::vector<double> squares = SquaredLengths(*factors, centers, classes);
  if (AnyIsLost(squares)) return Undefined(kCentral);

  const Matrix axes = InFeatures(*factors, centers, means);
  std::vector<std::optional<ManifoldGeometry>> manifolds(count);
  ForEachClass(classes, [&](int64_t index) {
    manifolds[index] = MeasureClass(ReduceOffsets(points, classes[index], means[index], axes),
                                    unit * squares[index],
                                    StreamFor(options.seed, Draw::kDirections, index), options);
  });
  LayerGeometry geometry{.radius = 0,
                         .dimension = 0,
                         .center_correlation = MeanCorrelation(gram),
                         .rank = static_cast<double>(factors->rows())};
  double loads = 0;
  for (const std::optional<ManifoldGeometry>& manifold : manifolds) {
    if (!manifold.has_value()) return Undefined(kCentral);
    geometry.classes.push_back(*manifold);
    loads += 1 / manifold->capacity;
    geometry.radius += manifold->radius / count;
    geometry.dimension += manifold->dimension / count;
  }
  geometry.capacity = count / loads;
  return geometry;
}

Classes ShuffleLabels(const Classes& classes, uint32_t seed) {
  const std::vector<int32_t> all = Join(classes);
  const Permutation order(StreamFor(seed, Draw::kShuffle), all.size());
  Classes shuffled = classes;
  uint32_t dealt = 0;
  for (std::vector<int32_t>& members : shuffled) {
    for (int32_t& member : members) member = all[order.Rank(dealt++)];
    std::ranges::sort(members);
  }
  return shuffled;
}

Classes EqualClasses(int32_t count, int32_t size) {
  Classes classes(count, std::vector<int32_t>(size));
  for (int32_t index = 0; index < count; ++index) {
    std::iota(classes[index].begin(), classes[index].end(), index * size);
  }
  return classes;
}

}  // namespace erode
