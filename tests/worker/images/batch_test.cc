#include "worker/models/image/batch.h"

#include <set>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

namespace erode {
namespace {

constexpr int kSide = 16;

// Each pixel's red is its row and its green its column, from 1, and it goes in as that value.
class ImageBatchTest : public testing::Test {
 protected:
  ImageBatchTest() {
    network_.set_size(kSide);
    images_.set_size(kSide);
    images_.add_labels(0);
    for (int colour = 0; colour < 3; ++colour) {
      network_.add_mean(0);
      network_.add_deviation(1.F / 255);
    }
    for (char row = 1; row <= kSide; ++row) {
      for (char column = 1; column <= kSide; ++column) {
        images_.mutable_pixels()->append({row, column, 0});
      }
    }
  }

  v1::ImageNetwork network_;
  v1::EncodedImages images_;
};

TEST_F(ImageBatchTest, AugmentationTakesEveryShiftUpToAnEighthEachWayRound) {
  const std::vector<int32_t> indexes(500, 0);
  const at::Tensor batch = MakeImageBatch(network_, images_, indexes, StreamKey{1, 2});
  const auto values = batch.accessor<float, 4>();
  std::set<std::tuple<int64_t, int64_t, int64_t>> seen;
  for (int image = 0; image < std::ssize(indexes); ++image) {
    const auto at = [&](int row, int column, int colour) {
      return std::lround(values[image][row][column][colour]);
    };
    const int64_t way = at(8, 9, 1) - at(8, 8, 1);
    seen.emplace(at(8, 8, 0), at(8, 8, 1), way);
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      const int64_t red = at(8, 8, 0) + (pixel / kSide) - 8;
      const int64_t green = at(8, 8, 1) + (way * ((pixel % kSide) - 8));
      const bool inside = std::min(red, green) >= 1 && std::max(red, green) <= kSide;
      ASSERT_EQ(at(pixel / kSide, pixel % kSide, 0), inside ? red : 0);
      ASSERT_EQ(at(pixel / kSide, pixel % kSide, 1), inside ? green : 0);
    }
  }
  EXPECT_EQ(seen.size(), 5 * 5 * 2);
  EXPECT_EQ(*seen.begin(), std::tuple(7, 6, -1));
  EXPECT_EQ(*seen.rbegin(), std::tuple(11, 11, 1));
}

}  // namespace
}  // namespace erode
