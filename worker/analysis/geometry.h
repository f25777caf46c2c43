// How separable the manifolds of some classes are, by mean-field theory (Chung, Lee and Sompolinsky
// 2018; Cohen, Chung, Lee and Sompolinsky 2020).
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "worker/analysis/manifold.h"
#include "worker/analysis/points.h"

namespace erode {

// The points of each of two or more classes, which may differ in size.
using Classes = std::vector<std::vector<int32_t>>;

struct GeometryOptions {
  // The random directions for each class; at least 2.
  int64_t samples = 200;
  // The margin.
  double kappa = 0;
  uint32_t seed = 0;
};

struct LayerGeometry {
  static constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

  // If set, every value is NaN and `classes` is empty.
  std::string undefined_reason;
  // The harmonic mean over the classes.
  double capacity = kUndefined;
  // Their arithmetic means.
  double radius = kUndefined;
  double dimension = kUndefined;
  double center_correlation = kUndefined;
  // The number of shared factors that were projected out.
  double rank = kUndefined;
  std::vector<ManifoldGeometry> classes;
};

// A value with its name in results, and its place in a class's geometry if it has one.
struct GeometryMeasure {
  std::string_view name;
  double LayerGeometry::* overall;
  double ManifoldGeometry::* of_class = nullptr;
};

inline constexpr std::array<GeometryMeasure, 5> kGeometryMeasures = {{
    {"capacity", &LayerGeometry::capacity, &ManifoldGeometry::capacity},
    {"radius", &LayerGeometry::radius, &ManifoldGeometry::radius},
    {"dimension", &LayerGeometry::dimension, &ManifoldGeometry::dimension},
    {"center_correlation", &LayerGeometry::center_correlation},
    {"rank", &LayerGeometry::rank},
}};

// It uses LibTorch's threads, and no bit of the result depends on their number. Doubles must be
// within the range of floats, so that their squares neither overflow nor vanish.
LayerGeometry MeasureGeometry(const Points& points, const Classes& classes,
                              const GeometryOptions& options);

// Deals the same points at random into classes of the same sizes.
Classes ShuffleLabels(const Classes& classes, uint32_t seed);

// Classes of `size` points each, one after another.
Classes EqualClasses(int32_t count, int32_t size);

}  // namespace erode
