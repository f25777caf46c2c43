#include "worker/training/adam.h"

#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace erode {
namespace {

// Algorithm 1 of Kingma and Ba, for one weight.
struct PlainAdam {
  void Step(double gradient, int step) {
    mean = (0.9 * mean) + (0.1 * gradient);
    square = (0.999 * square) + (0.001 * gradient * gradient);
    weight -= 0.001 * mean / (1 - std::pow(0.9, step)) /
              (std::sqrt(square / (1 - std::pow(0.999, step))) + 1e-8);
  }

  double weight = 0;
  double mean = 0;
  double square = 0;
};

// Row r has a gradient in one step of 2^r, so the gaps run from none to far beyond momentum's
// reach. The gradients of a row range from far below epsilon to far above it.
TEST(Adam, RowsThatWaitEndAsUnderDenseUpdates) {
  constexpr int64_t kRows = 11;
  constexpr int64_t kSize = 131;
  Adam adam({.tensors = {{"embedding", {kRows, kSize}, -1, Part::kEmbedding}}}, 0.001);
  std::vector<PlainAdam> plain(kRows * kSize);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<float> normal;
  for (int step = 1; step <= 1500; ++step) {
    std::vector<int64_t> used;
    for (int64_t row = 0; row < kRows; ++row) {
      if (step == 1 || random() % (1U << row) == 0) adam.CatchUp(0, used.emplace_back(row));
    }
    adam.Advance();
    std::vector<float> gradient(plain.size());
    for (const int64_t row : used) {
      const auto values = std::span(gradient).subspan(row * kSize, kSize);
      for (int i = 0; float& value : values) value = normal(random) * std::pow(0.1F, i++ % 11);
      adam.Update(0, row * kSize, values);
    }
    for (size_t i = 0; i < plain.size(); ++i) plain[i].Step(gradient[i], step);
    if (step == 900) adam.Settle();
  }
  adam.Settle();
  for (size_t i = 0; i < plain.size(); ++i) {
    ASSERT_NEAR(adam.weights(0)[i], plain[i].weight, i / kSize < 6 ? 2e-6 : 1e-7) << i;
  }
}

}  // namespace
}  // namespace erode
