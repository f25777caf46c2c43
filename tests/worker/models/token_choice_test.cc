#include "worker/models/token_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/randint.h>
#include <gtest/gtest.h>

#include "tests/worker/each_device.h"
#include "worker/models/devices.h"
#include "worker/models/tensors.h"

namespace erode {
namespace {

using GreedyChoiceTest = DeviceTest;

TEST_P(GreedyChoiceTest, IsArgmaxWithTiesAndNan) {
  for (const int64_t vocabulary : {1, 255, 256, 257, 1000}) {
    const at::Tensor logits = at::randint(250, {200, vocabulary}, at::kFloat);
    logits.masked_fill_(at::randint(2000, logits.sizes(), at::kFloat).eq(0), NAN);
    const Tokens chosen =
        ChooseTokens(logits.to(DevicesOf(devices()).back(), ScalarTypeOf(dtype())),
                     std::vector<TokenPlace>(200), {});
    EXPECT_TRUE(ToIndexes(chosen, at::kCPU).equal(logits.argmax(1)));
  }
}

ERODE_TEST_ON_EACH_DEVICE(GreedyChoiceTest);

// The textbook rule: sort, and keep tokens until they reach top_p.
std::vector<double> Distribution(const std::vector<float>& logits, const Decoding& decoding) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int token) { return logits[token]; });
  double total = 0;
  for (const float logit : logits) total += std::exp(logit / decoding.temperature);
  std::vector<double> shares(logits.size());
  double kept = 0;
  for (const int token : order) {
    kept += shares[token] = std::exp(logits[token] / decoding.temperature) / total;
    if (kept >= decoding.top_p) break;
  }
  for (double& share : shares) share /= kept;
  return shares;
}

TEST(TokenChoiceTest, SamplesFollowTheTemperatureAndTheNucleus) {
  const std::vector<float> logits = {0, 2, -INFINITY, 1, 1.001, 1, -3, 0.5, 1, -1};
  constexpr uint32_t kDraws = 40000;
  std::vector<TokenPlace> places(kDraws);
  for (uint32_t i = 0; i < kDraws; ++i) places[i] = {i % 200, i / 200};
  const at::Tensor rows = ToTensor(logits, at::kCPU, at::kFloat).repeat({kDraws, 1});
  for (const double temperature : {0.5, 1.0, 3.0}) {
    for (const double top_p : {0.0, 0.4, 0.6, 0.95, 1.0}) {
      const Decoding decoding{1, temperature, top_p, 3};
      const Tokens chosen = ChooseTokens(rows, places, decoding);
      for (int token = 0; const double share : Distribution(logits, decoding)) {
        EXPECT_NEAR(std::ranges::count(chosen, token++), share * kDraws,
                    4.5 * std::sqrt(share * (1 - share) * kDraws))
            << temperature << " " << top_p;
      }
    }
  }
}

}  // namespace
}  // namespace erode
