#include "worker/analysis/geometry.h"

#include <cmath>
#include <random>

#include <gtest/gtest.h>

namespace erode {
namespace {

// Few, sparse and coarse values make ties, repeated centres and every kind of lost rank.
TEST(GeometryTest, AnyPointsGiveSoundValuesOrAReason) {
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed)
  const auto up_to = [&](int most) { return 1 + static_cast<int32_t>(random() % most); };
  int defined = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    SCOPED_TRACE(trial);
    const int32_t classes = 1 + up_to(12);
    const int32_t size = up_to(8);
    const int64_t features = up_to(14);
    const int levels = trial % 2 == 0 ? 2 : 1000;
    const int sparseness = up_to(6);
    const float unit = std::pow(10.0F, up_to(70) - 40);
    std::vector<float> values(features * classes * size);
    for (float& value : values) value = up_to(sparseness) == 1 ? unit * up_to(levels) : 0;

    const LayerGeometry found =
        MeasureGeometry({values.data(), features}, EqualClasses(classes, size), {.samples = 10});
    if (!found.undefined_reason.empty()) {
      ASSERT_TRUE(std::isnan(found.capacity) && found.classes.empty());
      continue;
    }
    ++defined;
    for (const GeometryMeasure& measure : kGeometryMeasures) {
      ASSERT_TRUE(std::isfinite(found.*measure.overall)) << measure.name;
      ASSERT_GE(found.*measure.overall, 0) << measure.name;
    }
    ASSERT_LE(found.dimension, std::min<double>(features, size) + 1e-9);
    ASSERT_LE(found.center_correlation, 1 + 1e-9);
    ASSERT_LT(found.rank, std::min<double>(features, classes - 1));
  }
  EXPECT_GT(defined, 1000);
}

TEST(GeometryTest, ShufflingKeepsThePointsAndTheSizesOfTheClasses) {
  const Classes classes = {{0, 1, 2, 3, 4, 5, 6}, {7}, {8, 9, 10, 11}};
  const Classes shuffled = ShuffleLabels(classes, 1);
  EXPECT_NE(shuffled, classes);
  std::vector<int> uses(12);
  for (size_t index = 0; index < classes.size(); ++index) {
    EXPECT_EQ(shuffled[index].size(), classes[index].size());
    for (const int32_t point : shuffled[index]) ++uses.at(point);
  }
  EXPECT_EQ(uses, std::vector(12, 1));
}

}  // namespace
}  // namespace erode
