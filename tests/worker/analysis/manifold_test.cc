#include "worker/analysis/manifold.h"

#include <cmath>
#include <numbers>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "tests/worker/analysis/random_matrix.h"

namespace erode {
namespace {

Matrix FromRows(const std::vector<std::vector<double>>& rows) {
  Matrix matrix(std::ssize(rows), std::ssize(rows.front()));
  for (int64_t row = 0; row < matrix.rows(); ++row) std::ranges::copy(rows[row], matrix[row]);
  return matrix;
}

// The conditions of Karush, Kuhn and Tucker, which only the solution meets.
void ExpectOptimal(const Matrix& s, const Matrix& targets) {
  const Matrix products = Product(targets, s);
  Matrix weights(targets.rows(), s.columns());
  NonNegativeSolver solver(s);
  for (int64_t i = 0; i < targets.rows(); ++i) solver.Solve(products[i], weights[i]);
  Matrix residuals = targets;
  AddScaled(-1, InnerProducts(weights, s).values(), residuals.values());
  const Matrix slopes = Product(residuals, s);
  for (size_t i = 0; i < slopes.values().size(); ++i) {
    const double weight = weights.values()[i];
    ASSERT_GE(weight, 0);
    ASSERT_LT(weight > 0 ? std::abs(slopes.values()[i]) : slopes.values()[i], 1e-7);
  }
}

TEST(NonNegativeSolverTest, SolvesCloudsOfAnyRankAndSizeWithRepeatedPoints) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  const auto up_to = [&](int most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t dimensions = up_to(40);
    const int64_t points = up_to(60);
    const int64_t rank = up_to(trial % 2 == 0 ? 4 : 60);
    Matrix s =
        Product(RandomMatrix(random, dimensions + 1, rank), RandomMatrix(random, rank, points));
    Scale(std::pow(10, up_to(6) - 4) / std::sqrt(dimensions * rank), s.values());
    std::fill_n(s[dimensions], points, 1);
    for (int64_t copies = up_to(4) - 1; copies > 0; --copies) {
      const int64_t from = up_to(points) - 1;
      const int64_t to = up_to(points) - 1;
      for (int64_t row = 0; row < dimensions; ++row) s[row][to] = s[row][from];
    }
    SCOPED_TRACE(trial);
    ExpectOptimal(s, RandomMatrix(random, 20, dimensions + 1));
  }
}

TEST(ManifoldTest, GivesWhatASegmentHasByHand) {
  // The ends (±1, 1) span a right angle. The directions fall inside it, beside it and behind it.
  Manifold manifold(FromRows({{-1, 1}, {1, 1}}), 0);
  manifold.Probe(FromRows({{1, 2}, {-3, 1}, {1, -2}}));
  const ManifoldGeometry found = manifold.Summarize();
  EXPECT_NEAR(found.capacity, 3.0 / (5 + 8 + 0), 1e-12);
  // The anchors are 1/2, -1 and 1.
  EXPECT_NEAR(found.radius, std::sqrt((2.25 / 3) - (1.0 / 36)), 1e-12);
  EXPECT_NEAR(found.dimension, 1, 1e-12);
}

TEST(ManifoldTest, MatchesTheAuthorsCodeOnGivenDirections) {
  const auto text =
      ReadFile(Environment("ERODE_DATA").value_or("") + "/manifolds/single_manifold_exact.json");
  if (!text.ok()) GTEST_SKIP() << "ERODE_DATA has no manifolds";
  const auto exact = nlohmann::json::parse(*text);
  ASSERT_FALSE(exact["expected"].empty());
  for (const auto& expected : exact["expected"]) {
    Manifold manifold(FromRows(exact["S"]), expected["kappa"]);
    manifold.Probe(FromRows(exact["T"]).Transposed());
    const ManifoldGeometry found = manifold.Summarize();
    EXPECT_NEAR(found.capacity / expected["capacity"].get<double>(), 1, 1e-6);
    EXPECT_NEAR(found.radius / expected["radius"].get<double>(), 1, 1e-6);
    EXPECT_NEAR(found.dimension / expected["dimension"].get<double>(), 1, 1e-6);
  }
}

TEST(DirectionsTest, AreStandardNormalAndUncorrelated) {
  constexpr int64_t kSamples = 20'000;
  const Matrix directions = DrawDirections({1, 2}, kSamples, 0, kSamples, 70);
  const Matrix products = TransposedProduct(directions, directions);
  for (int64_t i = 0; i < products.rows(); ++i) {
    for (int64_t j = 0; j <= i; ++j) ASSERT_NEAR(products[i][j] / kSamples, i == j ? 1 : 0, 0.04);
  }
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    const double share = std::erfc(-directions[sample][70] / std::numbers::sqrt2) / 2;
    ASSERT_NEAR(share * kSamples, sample + 0.5, 0.5 + 1e-6);
  }
}

}  // namespace
}  // namespace erode
