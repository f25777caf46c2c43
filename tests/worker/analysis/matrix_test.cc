#include "worker/analysis/matrix.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/worker/analysis/random_matrix.h"
#include "worker/analysis/factorization.h"

namespace erode {
namespace {

Matrix PlainProduct(const Matrix& a, const Matrix& b) {
  Matrix product(a.rows(), b.columns());
  for (int64_t i = 0; i < a.rows(); ++i) {
    for (int64_t j = 0; j < b.columns(); ++j) {
      for (int64_t k = 0; k < a.columns(); ++k) product[i][j] += a[i][k] * b[k][j];
    }
  }
  return product;
}

// With the padding.
void ExpectNear(const Matrix& found, const Matrix& expected, double tolerance) {
  ASSERT_EQ(found.rows(), expected.rows());
  ASSERT_EQ(found.columns(), expected.columns());
  for (size_t i = 0; i < found.values().size(); ++i) {
    ASSERT_NEAR(found.values()[i], expected.values()[i], tolerance) << "at " << i;
  }
}

TEST(MatrixTest, ProductsOfAnyShapeAreThePlainOnes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int columns = 1; columns <= 150; columns += 3) {
    const auto rows = static_cast<int64_t>(random() % 10);
    const auto depth = static_cast<int64_t>(random() % (columns % 5 == 0 ? 1200 : 20));
    const Matrix a = RandomMatrix(random, rows, depth);
    const Matrix b = RandomMatrix(random, depth, columns);
    const Matrix expected = PlainProduct(a, b);
    ExpectNear(Product(a, b), expected, 1e-10);
    ExpectNear(TransposedProduct(a.Transposed(), b), expected, 1e-10);
    ExpectNear(InnerProducts(a, b.Transposed()), expected, 1e-10);
    ExpectNear(InnerProducts(a, a), PlainProduct(a, a.Transposed()), 1e-10);
  }
}

TEST(FactorizationTest, FactorsKeepTheProductsOfVectorsOfAnyRank) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t count = 1 + static_cast<int64_t>(random() % 30);
    const int64_t dimensions = 1 + static_cast<int64_t>(random() % 40);
    const Matrix vectors = RandomMatrix(random, count, dimensions);
    const Matrix gram = InnerProducts(vectors, vectors);
    const Matrix triangle = Cholesky(gram);
    ExpectNear(TransposedProduct(triangle, triangle), gram, 1e-6);

    const Matrix principal = PrincipalCoordinates(gram);
    ASSERT_EQ(principal.rows(), std::min(count, dimensions));
    ExpectNear(TransposedProduct(principal, principal), gram, 1e-6);
    const Matrix variances = InnerProducts(principal, principal);
    for (int64_t axis = 1; axis < principal.rows(); ++axis) {
      EXPECT_LE(variances[axis][axis], variances[axis - 1][axis - 1]);
      EXPECT_THAT(std::vector(variances[axis], variances[axis] + axis),
                  testing::Each(testing::DoubleNear(0, 1e-8)));
    }
  }
}

}  // namespace
}  // namespace erode
