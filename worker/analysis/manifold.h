// The geometry of one manifold, from the anchor points of random directions (Chung, Lee and
// Sompolinsky 2018).
#pragma once

#include <cstdint>
#include <vector>

#include "worker/analysis/matrix.h"
#include "worker/analysis/nnls.h"
#include "worker/models/threefry.h"

namespace erode {

struct ManifoldGeometry {
  double capacity = 0;
  double radius = 0;
  double dimension = 0;
};

// Rows `first` to `first + count` of `samples` standard normal directions. An element depends on
// the key and its place, and not on `dimensions`. Capacity turns mostly on the last column, which
// is the centre's axis, so that one is stratified: each row draws from its own slice of the bell.
Matrix DrawDirections(StreamKey key, int64_t samples, int64_t first, int64_t count,
                      int64_t dimensions);

class Manifold {
 public:
  // `s` is [dimensions + 1, points]: each point's offset from the centre in units of the centre's
  // length, above a row of ones. `kappa` is the margin.
  Manifold(Matrix s, double kappa);

  // Finds the anchor of each of the directions, [count, dimensions + 1].
  void Probe(Matrix directions);

  // Over all the directions so far.
  ManifoldGeometry Summarize() const;

 private:
  const Matrix s_;
  const double kappa_;
  NonNegativeSolver solver_;
  int64_t samples_ = 0;
  // Sums over the samples.
  double squared_projections_ = 0;
  double squared_anchors_ = 0;
  double cosines_ = 0;
  Matrix anchors_;
};

}  // namespace erode
