// Points in many dimensions, and the inner products that all their geometry follows from.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "worker/analysis/matrix.h"

namespace erode {

// A view of one point after another.
struct Points {
  std::variant<const float*, const double*> values;
  int64_t features = 0;
  // From the start of one point to that of the next.
  int64_t stride = features;
};

// The indexes of some points; never none.
using Members = std::span<const int32_t>;

// Fills `mean`, which has room for the features.
void Average(const Points& points, Members members, double* mean);

// Why these points, which have this mean, have no geometry; or nothing if they have.
std::string_view FindDegeneracy(const Points& points, Members members, const double* mean);

// The points less `origin`, as [members, features].
Matrix ReadOffsets(const Points& points, Members members, const double* origin);

struct OffsetProducts {
  // [members, members]
  Matrix gram;
  // [axes, members]
  Matrix projections;
};

// The inner products of those offsets with each other, and with the rows of `axes`. It holds only a
// few features of them at a time.
OffsetProducts MultiplyOffsets(const Points& points, Members members, const double* origin,
                               const Matrix& axes = {});

}  // namespace erode
