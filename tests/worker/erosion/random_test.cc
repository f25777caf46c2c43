#include "worker/erosion/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace erode {
namespace {

using testing::FieldsAre;

// The known answers that the generator's authors publish with Random123.
TEST(Threefry, GivesThePublishedAnswers) {
  EXPECT_THAT(Threefry({0, 0}, {0, 0}), FieldsAre(0x6b200159, 0x99ba4efe));
  EXPECT_THAT(Threefry({~0U, ~0U}, {~0U, ~0U}), FieldsAre(0x1cb996fc, 0xbb002be7));
  EXPECT_THAT(Threefry({0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}),
              FieldsAre(0xc4923a9c, 0x483df7a0));
}

TEST(Normals, EqualBoxMullerInDoubles) {
  for (uint32_t i = 0; i < 100'000; ++i) {
    Words bits = Threefry({1, 2}, {i, 0});
    bits.first >>= i % 32;
    const double radius = std::sqrt(-2 * std::log(((bits.first >> 1) + 0.5) * 0x1p-31));
    const double angle = ((bits.second >> 8) - 8388607.5) * 0x1p-24 * std::numbers::pi / 2;
    const double length = (bits.second & 1) != 0 ? -radius : radius;
    ValuePair pair = Normals(bits);
    if ((bits.second & 2) != 0) std::swap(pair.first, pair.second);
    ASSERT_NEAR(pair.first, length * std::cos(angle), 2e-5) << i;
    ASSERT_NEAR(pair.second, length * std::sin(angle), 2e-5) << i;
  }
}

TEST(Normals, AreFiniteAtTheExtremes) {
  EXPECT_NEAR(std::hypot(Normals({0, 0}).first, Normals({0, 0}).second), 6.66, 0.01);
  EXPECT_EQ(Normals({~0U, ~0U}).first, 0);
}

TEST(Permutation, GivesEachRankOnce) {
  EXPECT_TRUE(rc::check([](uint32_t key) {
    const uint32_t size = *rc::gen::inRange(1, 1 << *rc::gen::inRange(1, 16));
    const Permutation order({key, 0}, size);
    std::vector<uint32_t> ranks(size);
    for (uint32_t index = 0; index < size; ++index) ranks[index] = order.Rank(index);
    std::ranges::sort(ranks);
    RC_ASSERT(std::ranges::equal(ranks, std::views::iota(0U, size)));
  }));
}

// Pearson's statistic, in standard deviations from its mean.
double Surprise(const std::vector<double>& counts) {
  const auto cells = static_cast<double>(counts.size());
  const double expected = std::reduce(counts.begin(), counts.end()) / cells;
  double statistic = 0;
  for (const double count : counts) statistic += (count - expected) * (count - expected) / expected;
  return (statistic - (cells - 1)) / std::sqrt(2 * (cells - 1));
}

TEST(Permutation, MakesEveryOrderOfAFewEquallyLikely) {
  std::vector<double> counts(125);
  for (uint32_t key = 0; key < 20'000; ++key) {
    const Permutation order({key, 0}, 5);
    ++counts[(order.Rank(0) * 25) + (order.Rank(1) * 5) + order.Rank(4)];
  }
  std::erase(counts, 0);
  ASSERT_EQ(counts.size(), 5 * 4 * 3);
  EXPECT_LT(std::abs(Surprise(counts)), 4);
}

TEST(Permutation, RanksNeighboursInRowsAndColumnsIndependently) {
  for (const uint32_t size : {768U * 3072, 50257U * 768, 0x7FFFFFFFU}) {
    const Permutation order({size, 7}, size);
    const auto bin = [&](uint32_t index) { return uint64_t{order.Rank(index)} * 16 / size; };
    for (const uint32_t lag : {1, 768, 2048, 65536}) {
      std::vector<double> counts(256);
      for (uint32_t i = 0; i < 50'000; ++i) ++counts[(bin(3 * i) * 16) + bin((3 * i) + lag)];
      EXPECT_LT(std::abs(Surprise(counts)), 4) << size << " " << lag;
    }
  }
}

}  // namespace
}  // namespace erode
