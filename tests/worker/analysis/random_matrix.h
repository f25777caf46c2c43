#pragma once

#include <random>

#include "worker/analysis/matrix.h"

namespace erode {

inline Matrix RandomMatrix(std::mt19937& random, int64_t rows, int64_t columns) {
  std::normal_distribution<double> normal;
  Matrix matrix(rows, columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) matrix[row][column] = normal(random);
  }
  return matrix;
}

}  // namespace erode
