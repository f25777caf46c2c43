#pragma once

#include <cstdint>
#include <vector>

#include "worker/analysis/matrix.h"

namespace erode {

// Finds the a ≥ 0 that minimises |S a − t|, for one S and many t, by Lawson and Hanson's active
// sets. The columns of S may depend on each other: one that the active ones span never joins them.
class NonNegativeSolver {
 public:
  explicit NonNegativeSolver(const Matrix& s);

  // `products` holds Sᵀt, and `weights` gets a. Both are padded rows.
  void Solve(const double* products, double* weights);

 private:
  // Returns the inactive column that would help most, or -1 if none would.
  int64_t ChooseColumn(double tolerance) const;
  bool Activate(int64_t column);
  void Deactivate(int64_t column);
  // Moves `weights` towards the fit until they reach it, or one reaches zero: returns that, or -1.
  int64_t Approach(double* weights) const;

  // SᵀS
  const Matrix gram_;
  // Of each half of the rows below.
  const int64_t half_;
  // A row for each vector q of an orthonormal basis of the active columns: Sᵀq, and then minus the
  // weights that make q of those columns. So every step is a sum of rows, with no system to solve.
  Matrix basis_;
  // Of t in that basis. There are as many as active columns.
  std::vector<double> coordinates_;
  // One row, for the least-squares fit on the active columns: Sᵀ(t − S a), and then a.
  Matrix fit_;
  Matrix scratch_;
  // 1 for a column that may join, and else 0.
  AlignedVector<double> free_;
};

}  // namespace erode
