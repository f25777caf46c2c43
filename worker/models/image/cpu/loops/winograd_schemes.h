// Ways to filter a row with 3 taps in fewer multiplications (Lavin and Gray, 2016):
//   output = kOutput * ((kWeights * taps) x (kInput * input)), where x is element by element.
// A square is filtered by doing so along both its axes.
#pragma once

#include <array>
#include <cstddef>

namespace erode::cpu {

template <size_t Rows, size_t Columns>
using Coefficients = std::array<std::array<double, Columns>, Rows>;

template <size_t Rows, size_t Columns>
consteval Coefficients<Columns, Rows> Transposed(const Coefficients<Rows, Columns>& matrix) {
  Coefficients<Columns, Rows> result{};
  for (size_t row = 0; row < Rows; ++row) {
    for (size_t column = 0; column < Columns; ++column) result[column][row] = matrix[row][column];
  }
  return result;
}

// Four outputs from six inputs, by interpolation at 0, a, -a, b, -b and infinity. With a * b near
// 1, rounding errors are several times smaller than at the customary 1 and 2.
struct FourOutputs {
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kA2 = kA * kA;
  static constexpr double kB2 = kB * kB;
  // The denominators of Lagrange's formula, inverted.
  static constexpr double kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr double kAtB = 1 / (2 * kB2 * (kB2 - kA2));

  // clang-format off
  static constexpr Coefficients<6, 6> kInput = {{
      {kA2 * kB2, 0,         -kA2 - kB2, 0,          1, 0},
      {0,         -kA * kB2, -kB2,       kA,         1, 0},
      {0,         kA * kB2,  -kB2,       -kA,        1, 0},
      {0,         -kB * kA2, -kA2,       kB,         1, 0},
      {0,         kB * kA2,  -kA2,       -kB,        1, 0},
      {0,         kA2 * kB2, 0,          -kA2 - kB2, 0, 1}}};
  static constexpr Coefficients<6, 3> kWeights = {{
      {1 / (kA2 * kB2), 0,          0},
      {kAtA,            kAtA * kA,  kAtA * kA2},
      {kAtA,            -kAtA * kA, kAtA * kA2},
      {kAtB,            kAtB * kB,  kAtB * kB2},
      {kAtB,            -kAtB * kB, kAtB * kB2},
      {0,               0,          1}}};
  static constexpr Coefficients<4, 6> kOutput = {{
      {1, 1,        1,         1,        1,         0},
      {0, kA,       -kA,       kB,       -kB,       0},
      {0, kA2,      kA2,       kB2,      kB2,       0},
      {0, kA2 * kA, -kA2 * kA, kB2 * kB, -kB2 * kB, 1}}};
  // clang-format on
};

// Two outputs from a row of only two inputs, with padding on both sides.
struct TwoOutputs {
  static constexpr Coefficients<3, 2> kInput = {{{1, 1}, {0, 1}, {1, 0}}};
  static constexpr Coefficients<3, 3> kWeights = {{{0, 1, 0}, {0, -1, 1}, {1, -1, 0}}};
  static constexpr Coefficients<2, 3> kOutput = {{{1, 1, 0}, {1, 0, 1}}};
};

}  // namespace erode::cpu
