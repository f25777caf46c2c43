#include "worker/analysis/similarity.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace erode {
namespace {

// Where a row of the triangle starts.
int64_t RowStart(int64_t row) { return row * (row + 1) / 2; }

// Calls visit(row, column, index) for each place in a triangle of `size` values.
template <typename Visit>
void ForEachProduct(size_t size, Visit visit) {
  for (int64_t row = 0; std::cmp_less_equal(RowStart(row + 1), size); ++row) {
    for (int64_t column = 0; column <= row; ++column) visit(row, column, RowStart(row) + column);
  }
}

// The rank of each distance, less the mean rank. Equal distances share theirs.
std::vector<double> RankDistances(std::span<const float> products) {
  std::vector<std::pair<double, int32_t>> distances;
  const auto square = [&](int64_t row) -> double { return products[RowStart(row) + row]; };
  ForEachProduct(products.size(), [&](int64_t row, int64_t column, int64_t index) {
    if (row == column) return;
    distances.emplace_back(square(row) + square(column) - (2.0 * products[index]),
                           distances.size());
  });
  std::ranges::sort(distances, {}, &std::pair<double, int32_t>::first);
  const int64_t count = std::ssize(distances);
  std::vector<double> ranks(count);
  for (int64_t first = 0, end = 0; first < count; first = end) {
    for (end = first + 1; end < count && distances[end].first == distances[first].first;) ++end;
    for (int64_t tied = first; tied < end; ++tied) {
      ranks[distances[tied].second] = static_cast<double>(first + end - count) / 2;
    }
  }
  return ranks;
}

// Gathers weighted pairs of values.
class Cosine {
 public:
  void Add(double a, double b, double weight = 1) {
    product_ += weight * (a * b);
    a_square_ += weight * (a * a);
    b_square_ += weight * (b * b);
  }

  double value() const { return product_ / std::sqrt(a_square_ * b_square_); }

 private:
  double product_ = 0;
  double a_square_ = 0;
  double b_square_ = 0;
};

}  // namespace

Representation Represent(const Points& points, int64_t examples) {
  const int64_t count = std::min(examples, kComparedExamples);
  std::vector<int32_t> members(count);
  for (int64_t i = 0; i < count; ++i) members[i] = static_cast<int32_t>(i * examples / count);
  std::vector<double> mean(points.features);
  Average(points, members, mean.data());
  Representation found{std::string(FindDegeneracy(points, members, mean.data()))};
  if (!found.undefined_reason.empty()) return found;
  const Matrix gram = MultiplyOffsets(points, members, mean.data()).gram;
  const double norm = std::sqrt(Dot(gram.values(), gram.values()));
  ForEachProduct(CountProducts(examples), [&](int64_t row, int64_t column, int64_t /*index*/) {
    found.products.push_back(static_cast<float>(gram[row][column] / norm));
  });
  return found;
}

int64_t CountProducts(int64_t examples) { return RowStart(std::min(examples, kComparedExamples)); }

double KernelAlignment(std::span<const float> a, std::span<const float> b) {
  Cosine cosine;
  ForEachProduct(a.size(), [&](int64_t row, int64_t column, int64_t index) {
    cosine.Add(a[index], b[index], row == column ? 1 : 2);
  });
  return cosine.value();
}

double RepresentationalSimilarity(std::span<const float> a, std::span<const float> b) {
  const std::vector<double> a_ranks = RankDistances(a);
  const std::vector<double> b_ranks = RankDistances(b);
  Cosine cosine;
  for (size_t i = 0; i < a_ranks.size(); ++i) cosine.Add(a_ranks[i], b_ranks[i]);
  return cosine.value();
}

}  // namespace erode
