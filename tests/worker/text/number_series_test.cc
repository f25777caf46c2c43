#include "worker/text/number_series.h"

#include <array>
#include <set>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace erode {
namespace {

using Terms = std::vector<int>;

// The next term under each simple rule that fits them all, and that they do more than determine.
std::set<double> Continuations(const Terms& terms) {
  std::set<double> found;
  const int size = std::ssize(terms);
  const auto attempt = [&](int from, auto predict) {
    for (int i = from; i < size; ++i) {
      if (predict(i) != terms[i]) return;
    }
    found.insert(predict(size));
  };
  const auto t = [&](int i) -> double { return terms[i]; };
  // Polynomials up to cubics.
  attempt(4, [&](int i) { return 4 * t(i - 1) - 6 * t(i - 2) + 4 * t(i - 3) - t(i - 4); });
  // Two series of equal steps in turn, and two steps in turn.
  attempt(4, [&](int i) { return 2 * t(i - 2) - t(i - 4); });
  attempt(3, [&](int i) { return t(i - 1) + t(i - 2) - t(i - 3); });
  // Steps in a constant ratio.
  attempt(3,
          [&](int i) { return t(i - 1) + (t(i - 1) - t(i - 2)) * (t(2) - t(1)) / (t(1) - t(0)); });
  for (int a = -3; a <= 3; ++a) {
    for (int b = -3; b <= 3; ++b) attempt(2, [&](int i) { return a * t(i - 1) + b * t(i - 2); });
  }
  return found;
}

TEST(NumberSeries, AreDistinctAndHaveOneAnswerEach) {
  std::set<Terms> seen;
  std::array<int, 4> places{};
  for (const NumberSeries& series : MakeNumberSeries(10'000, 7)) {
    ASSERT_THAT(Continuations(series.terms),
                testing::ElementsAre(series.choices[series.answer_index]))
        << testing::PrintToString(series.terms);
    EXPECT_EQ(std::set(series.choices.begin(), series.choices.end()).size(), 4);
    seen.insert(series.terms);
    ++places[series.answer_index];
  }
  EXPECT_EQ(seen.size(), 10'000);
  for (const int count : places) EXPECT_NEAR(count, 2500, 150);
}

TEST(NumberSeries, DependOnTheSeedAndNotOnTheCount) {
  EXPECT_EQ(MakeNumberSeries(5, 1)[4].terms, MakeNumberSeries(50, 1)[4].terms);
  EXPECT_NE(MakeNumberSeries(5, 1)[4].terms, MakeNumberSeries(5, 2)[4].terms);
}

}  // namespace
}  // namespace erode
