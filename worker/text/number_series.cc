#include "worker/text/number_series.h"

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <set>

namespace erode {
namespace {

using Terms = std::vector<int>;

constexpr int kChoices = 4;
constexpr int kLargestTerm = 9999;

// The standard fixes the engine's output, and not that of its distributions.
class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int Between(int least, int most) {
    return least + static_cast<int>(engine_() % (most - least + 1));
  }
  int Step(int most) {
    const int size = Between(1, most);
    return Between(0, 2) == 0 ? -size : size;
  }

 private:
  std::mt19937 engine_;
};

// Extends `terms` to `size`, with each term a function of those before it.
Terms Extend(Terms terms, size_t size, const std::function<int(const Terms&)>& next) {
  while (terms.size() < size) terms.push_back(next(terms));
  return terms;
}

int SecondLast(const Terms& terms) { return terms[terms.size() - 2]; }

Terms EqualSteps(Dice& dice) {
  const int step = dice.Step(15);
  return Extend({dice.Between(1, 99)}, 6, [&](const Terms& t) { return t.back() + step; });
}

Terms EqualRatios(Dice& dice) {
  const int ratio = dice.Between(2, 3);
  Terms terms = Extend({dice.Between(1, 25)}, 6, [&](const Terms& t) { return t.back() * ratio; });
  if (dice.Between(0, 2) == 0) std::ranges::reverse(terms);
  return terms;
}

Terms GrowingSteps(Dice& dice) {
  const int growth = dice.Step(5);
  int step = dice.Step(9);
  return Extend({dice.Between(1, 99)}, 7,
                [&](const Terms& t) { return t.back() + (step += growth); });
}

Terms DoubledAndShifted(Dice& dice) {
  const int shift = dice.Step(9);
  return Extend({dice.Between(1, 20)}, 7, [&](const Terms& t) { return 2 * t.back() + shift; });
}

Terms SumsOfTwo(Dice& dice) {
  return Extend({dice.Between(1, 20), dice.Between(1, 20)}, 7,
                [](const Terms& t) { return t.back() + SecondLast(t); });
}

Terms Interleaved(Dice& dice) {
  const std::array steps = {dice.Step(9), dice.Step(9)};
  return Extend({dice.Between(1, 60), dice.Between(1, 60)}, 8,
                [&](const Terms& t) { return SecondLast(t) + steps[t.size() % 2]; });
}

constexpr std::array kRules = {EqualSteps,        EqualRatios, GrowingSteps,
                               DoubledAndShifted, SumsOfTwo,   Interleaved};

}  // namespace

std::vector<NumberSeries> MakeNumberSeries(int count, uint32_t seed) {
  Dice dice(seed);
  std::set<Terms> seen;
  std::vector<NumberSeries> all;
  while (std::ssize(all) < count) {
    Terms terms = kRules[dice.Between(0, kRules.size() - 1)](dice);
    const auto [least, most] = std::ranges::minmax(terms);
    const int answer = terms.back();
    terms.pop_back();
    if (least < 1 || most > kLargestTerm || least == most || answer < kChoices) continue;
    if (!seen.insert(terms).second) continue;
    NumberSeries& series = all.emplace_back(std::move(terms));
    series.answer_index = dice.Between(0, kChoices - 1);
    for (int i = 0; i < kChoices; ++i) series.choices.push_back(answer + i - series.answer_index);
  }
  return all;
}

}  // namespace erode
