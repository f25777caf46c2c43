#include "worker/analysis/layer_survey.h"

#include <unistd.h>

#include <fstream>
#include <vector>

#include <gtest/gtest.h>

#include "tests/matchers.h"
#include "tests/worker/analysis/random_matrix.h"

namespace erode {
namespace {

int64_t ResidentBytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

// Surveys layers of 4 MB, whose values tell their block and example. Gives the most memory it took.
int64_t PeakBytes(int count, int64_t budget_bytes) {
  constexpr int64_t kFeatures = 1 << 14;
  const SurveyOptions options{64, kFeatures, 0, budget_bytes};
  std::vector<SurveyedLayer> layers(count);
  for (int i = 0; i < count; ++i) layers[i] = {2 * i, kFeatures};
  std::vector<float> point(kFeatures);
  const auto record = [&](std::span<const int> blocks, TakePoint take) {
    for (int example = 0; example < options.examples; ++example) {
      for (const int block : blocks) {
        point.front() = block;
        point.back() = example;
        take(block, example, point.data());
      }
    }
    return absl::OkStatus();
  };
  const int64_t before = ResidentBytes();
  int64_t peak = 0;
  std::vector<int> visits(count);
  EXPECT_THAT(SurveyLayers(layers, options, record,
                           [&](int index, const Points& points) {
                             ++visits[index];
                             const float* values = std::get<const float*>(points.values);
                             EXPECT_EQ(values[0], 2 * index);
                             EXPECT_EQ(values[(64 * kFeatures) - 1], 63);
                             peak = std::max(peak, ResidentBytes() - before);
                             return absl::OkStatus();
                           }),
              IsOk());
  EXPECT_EQ(visits, std::vector(count, 1));
  return peak;
}

TEST(LayerSurveyTest, MemoryDoesNotGrowWithTheNumberOfLayers) {
  constexpr int64_t kMb = 1 << 20;
  // The first use of LibTorch reads in some of its code.
  PeakBytes(1, 16 * kMb);
  EXPECT_NEAR(PeakBytes(4, 16 * kMb), 16 * kMb, 3 * kMb);
  EXPECT_NEAR(PeakBytes(101, 16 * kMb), 16 * kMb, 3 * kMb);
  EXPECT_NEAR(PeakBytes(5, 1), 4 * kMb, 3 * kMb);
}

TEST(LayerSurveyTest, AProjectionKeepsInnerProducts) {
  constexpr int64_t kFeatures = 20'000;
  const std::vector<int32_t> members = {0, 1, 2, 3};
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  const Matrix normal = RandomMatrix(random, 4, kFeatures);
  // Like the outputs of ReLUs, which a projection with no signs would pile up.
  std::vector<float> values;
  for (const double value : normal.values()) values.push_back(std::max(value, 0.0));
  const std::vector<double> origin(kFeatures);
  const Matrix whole = MultiplyOffsets({values.data(), kFeatures}, members, origin.data()).gram;

  const auto record = [&](std::span<const int> /*blocks*/, TakePoint take) {
    for (const int32_t example : members) take(0, example, &values[example * kFeatures]);
    return absl::OkStatus();
  };
  Matrix projected;
  const auto visit = [&](int /*index*/, const Points& points) {
    EXPECT_EQ(points.features, 3000);
    projected = MultiplyOffsets(points, members, origin.data()).gram;
    return absl::OkStatus();
  };
  ASSERT_THAT(SurveyLayers({{{0, kFeatures}}}, {4, 3000}, record, visit), IsOk());
  for (size_t i = 0; i < whole.values().size(); ++i) {
    EXPECT_NEAR(projected.values()[i], whole.values()[i], 0.08 * whole[0][0]);
  }
}

}  // namespace
}  // namespace erode
