#include "worker/models/token_choice.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "worker/models/threefry.h"

namespace erode {
namespace {

// Zeroes all but the likeliest tokens that together reach `top_p`; the first of equals is the
// likelier. Only those near the cut are sorted.
void KeepNucleus(std::span<float> probabilities, double top_p) {
  const auto bucket_of = [](float probability) {
    return std::bit_cast<uint32_t>(probability) >> 19;
  };
  std::vector<double> masses(bucket_of(1) + 1);
  for (const float probability : probabilities) masses[bucket_of(probability)] += probability;
  double wanted = top_p * std::accumulate(masses.begin(), masses.end(), 0.0);
  auto cut = static_cast<uint32_t>(masses.size() - 1);
  for (; cut > 0 && (masses[cut] == 0 || masses[cut] < wanted); --cut) wanted -= masses[cut];

  std::vector<float*> near;
  for (float& probability : probabilities) {
    if (bucket_of(probability) == cut) near.push_back(&probability);
    if (bucket_of(probability) < cut) probability = 0;
  }
  std::ranges::stable_sort(near, std::greater(), [](const float* each) { return *each; });
  for (float* probability : near) {
    if (wanted <= 0 && probability != near.front()) *probability = 0;
    wanted -= *probability;
  }
}

int32_t Draw(std::span<const float> weights, Words bits) {
  const double uniform = std::ldexp(bits.first, -32) + std::ldexp(bits.second >> 12, -52);
  const double mark = uniform * std::accumulate(weights.begin(), weights.end(), 0.0);
  int32_t token = 0;
  double passed = weights[0];
  while (passed <= mark) passed += weights[++token];
  return token;
}

// at::argmax is not vectorised on the CPU, and at::amax is.
at::Tensor Argmax(const at::Tensor& logits) {
  const int64_t vocabulary = logits.size(1);
  const int64_t span = std::min<int64_t>(256, vocabulary);
  const at::Tensor whole = logits.unfold(1, span, span);
  const at::Tensor last = logits.narrow(1, vocabulary - span, span);
  const at::Tensor starts = at::cat({whole.amax(2), last.amax(1, /*keepdim=*/true)}, 1)
                                .argmax(1, /*keepdim=*/true)
                                .mul_(span)
                                .clamp_max_(vocabulary - span);
  const at::Tensor within = logits.gather(1, starts.add(at::arange(span, starts.options())));
  return within.argmax(1).add_(starts.squeeze(1));
}

}  // namespace

Tokens ChooseTokens(const at::Tensor& logits, std::span<const TokenPlace> places,
                    const Decoding& decoding) {
  const at::Tensor likeliest = Argmax(logits).to(at::kCPU, at::kInt);
  Tokens tokens(likeliest.const_data_ptr<int32_t>(),
                likeliest.const_data_ptr<int32_t>() + places.size());
  if (decoding.temperature == 0) return tokens;

  const at::Tensor probabilities = logits.to(at::kFloat).div(decoding.temperature).softmax(1).cpu();
  const int64_t vocabulary = logits.size(1);
  auto* const all = probabilities.mutable_data_ptr<float>();
  at::parallel_for(0, std::ssize(places), 1, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const std::span<float> own(all + (row * vocabulary), vocabulary);
      if (std::isnan(own[tokens[row]])) continue;
      if (decoding.top_p < 1) KeepNucleus(own, decoding.top_p);
      tokens[row] =
          Draw(own, Threefry({decoding.seed, 0}, {places[row].prompt, places[row].position}));
    }
  });
  return tokens;
}

}  // namespace erode
