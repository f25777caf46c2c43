#include "worker/training/strategies.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace erode {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

// Class c has sizes[c] images.
std::vector<int32_t> PoolOf(const std::vector<int>& sizes) {
  std::vector<int32_t> labels;
  for (int32_t label = 0; const int size : sizes) labels.insert(labels.end(), size, label++);
  return labels;
}

std::vector<int> CountByClass(const std::vector<int32_t>& picks,
                              const std::vector<int32_t>& labels) {
  std::vector<int> counts(labels.back() + 1);
  for (const int32_t image : picks) ++counts.at(labels.at(image));
  return counts;
}

TEST(BalancedTest, TakesAsManyOfEachClassUntilOneRunsOut) {
  const std::vector<int32_t> labels = PoolOf({50, 2, 10, 30});
  const auto counts = [&](int count) {
    return CountByClass(PickBalanced(labels, count, {1, 2}), labels);
  };
  EXPECT_THAT(counts(8), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(counts(6), UnorderedElementsAre(2, 2, 1, 1));
  EXPECT_THAT(counts(52), ElementsAre(20, 2, 10, 20));
}

TEST(BalancedTest, FavoursNoImageOrClass) {
  const std::vector<int32_t> labels = PoolOf({2, 2, 2});
  std::vector<int> times(labels.size());
  for (uint32_t seed = 0; seed < 3000; ++seed) ++times.at(PickBalanced(labels, 1, {seed, 0}).at(0));
  for (const int count : times) EXPECT_NEAR(count, 500, 80);
}

TEST(AccuracyTest, ExhaustsAClassThatIsNeverRightFirst) {
  const std::vector<int32_t> labels = PoolOf({20, 20, 20});
  const std::vector accuracies = {0.9, 0.0, 0.5};
  EXPECT_THAT(CountByClass(PickByAccuracy(labels, accuracies, 20, {3, 0}), labels),
              ElementsAre(0, 20, 0));
}

TEST(AccuracyTest, DrawsInInverseProportionWithoutReplacement) {
  // The weights are 4, 2 and 1. So the third image is left over with probability
  // 4/7 * 2/3 + 2/7 * 4/5 = 64/105.
  const std::vector<int32_t> labels = {0, 1, 2};
  const std::vector accuracies = {0.2, 0.4, 0.8};
  constexpr int kDraws = 10'000;
  std::vector<double> first(3);
  double left_over = 0;
  for (uint32_t seed = 0; seed < kDraws; ++seed) {
    const std::vector<int32_t> picks = PickByAccuracy(labels, accuracies, 2, {seed, 0});
    first.at(picks.at(0)) += 1.0 / kDraws;
    left_over += std::ranges::count(picks, 2) == 0 ? 1.0 / kDraws : 0;
  }
  EXPECT_THAT(first, testing::Pointwise(testing::DoubleNear(0.02), {4.0 / 7, 2.0 / 7, 1.0 / 7}));
  EXPECT_NEAR(left_over, 64.0 / 105, 0.02);
}

TEST(EntropyTest, AnchorsAreTheLeastCertainImages) {
  const std::vector<double> entropies = {0.1, 2.0, NAN, 0.7, 2.0};
  EXPECT_THAT(FindLeastCertain(entropies, 3), ElementsAre(2, 1, 4));
  EXPECT_THAT(FindLeastCertain(entropies, 9), ElementsAre(2, 1, 4, 3, 0));
}

TEST(EntropyTest, AnchorsTakeTurnsAtTheNearestImageLeft) {
  const std::vector<std::vector<double>> distances = {{5, 1, 2, 9, NAN, 3}, {7, 1, 2, 4, 8, 9}};
  EXPECT_THAT(PickNearest(distances, 6), ElementsAre(1, 2, 5, 3, 0, 4));
}

RC_GTEST_PROP(StrategiesTest, EachPicksJustTheCountAndNoImageTwice, (uint32_t seed)) {
  const auto labels =
      *rc::gen::nonEmpty(rc::gen::container<std::vector<int32_t>>(rc::gen::inRange(0, 3)));
  const int count = *rc::gen::inRange(1, static_cast<int>(labels.size()) + 1);
  const std::vector<std::vector<double>> distances(3, {labels.begin(), labels.end()});
  for (const std::vector<int32_t>& picks :
       {PickBalanced(labels, count, {seed, 0}),
        PickByAccuracy(labels, std::vector{0.0, 0.5, 1.0}, count, {seed, 0}),
        PickNearest(distances, count)}) {
    RC_ASSERT(std::ssize(picks) == count);
    RC_ASSERT(std::ssize(std::set(picks.begin(), picks.end())) == count);
    RC_ASSERT(std::ranges::max(picks) < std::ssize(labels));
  }
}

}  // namespace
}  // namespace erode
