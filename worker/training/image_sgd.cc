#include "worker/training/image_sgd.h"

#include <algorithm>
#include <bit>

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include "worker/models/denormals.h"
#include "worker/models/kernel.h"

namespace erode {
namespace {

constexpr int64_t kGrain = 1 << 14;

struct Rates {
  float learning;
  float momentum;
  float weight_decay;
};

// One tensor. Its velocities and its flags may be null.
struct Arrays {
  float* weights;
  const float* gradients;
  float* velocities;
  const uint8_t* frozen;
};

ERODE_VECTORIZED void Descend(Arrays arrays, Rates rates, int64_t first, int64_t last) {
  const FlushDenormals flush;
  const auto [weights, gradients, velocities, frozen] = arrays;
  for (int64_t i = first; i < last; ++i) {
    // Choices are made between bits, since arithmetic would flush a denormal weight.
    const int32_t keep = frozen == nullptr ? 0 : -static_cast<int32_t>(frozen[i] != 0);
    float step = gradients[i];
    if (rates.weight_decay != 0) step += rates.weight_decay * weights[i];
    if (velocities != nullptr) {
      step += rates.momentum * velocities[i];
      velocities[i] = std::bit_cast<float>(std::bit_cast<int32_t>(step) & ~keep);
    }
    const auto moved = std::bit_cast<int32_t>(weights[i] - (rates.learning * step));
    weights[i] =
        std::bit_cast<float>((std::bit_cast<int32_t>(weights[i]) & keep) | (moved & ~keep));
  }
}

// `velocity` and `frozen` may be undefined.
void Update(const at::Tensor& weight, const at::Tensor& gradient, const at::Tensor& velocity,
            const at::Tensor& frozen, Rates rates) {
  if (weight.is_cpu()) {
    const Arrays arrays{weight.data_ptr<float>(), gradient.const_data_ptr<float>(),
                        velocity.defined() ? velocity.data_ptr<float>() : nullptr,
                        frozen.defined() ? static_cast<uint8_t*>(frozen.data_ptr()) : nullptr};
    at::parallel_for(0, weight.numel(), kGrain,
                     [&](int64_t first, int64_t last) { Descend(arrays, rates, first, last); });
    return;
  }
  at::Tensor step = rates.weight_decay == 0 ? gradient : gradient.add(weight, rates.weight_decay);
  if (velocity.defined()) {
    step = velocity.mul_(rates.momentum).add_(step);
    if (frozen.defined()) velocity.masked_fill_(frozen, 0);
  }
  const at::Tensor moved = weight.sub(step, rates.learning);
  weight.copy_(frozen.defined() ? at::where(frozen, weight, moved) : moved);
}

}  // namespace

ImageSgd::ImageSgd(const ImageGraph& graph, std::vector<at::Tensor> weights, SgdOptions options)
    : graph_(graph),
      options_(options),
      weights_(std::move(weights)),
      frozen_(weights_.size()),
      runner_(MakeImageRunner(graph, weights_)) {
  for (const at::Tensor& weight : weights_) {
    gradients_.push_back(at::zeros(weight.sizes(), weight.options()));
    if (options.momentum != 0) velocities_.push_back(at::zeros(weight.sizes(), weight.options()));
  }
}

void ImageSgd::Freeze(int tensor, std::span<const uint8_t> flags) {
  const c10::InferenceMode inference;
  const at::Tensor& weight = weights_.at(tensor);
  TORCH_CHECK(std::ssize(flags) == weight.numel(), "there must be a flag for each weight");
  at::Tensor frozen = at::empty(weight.sizes(), at::kBool);
  std::ranges::transform(flags, frozen.data_ptr<bool>(), [](uint8_t flag) { return flag != 0; });
  frozen = frozen.to(weight.device());
  frozen_[tensor] = frozen_[tensor].defined() ? frozen.logical_or(frozen_[tensor]) : frozen;
}

at::Tensor ImageSgd::Step(const at::Tensor& images, std::span<const int32_t> labels,
                          double learning_rate) {
  runner_->WeightsChanged();
  at::Tensor logits = runner_->Differentiate(images, labels, options_.statistics, gradients_);
  const c10::InferenceMode inference;
  const Rates rates{static_cast<float>(learning_rate), static_cast<float>(options_.momentum),
                    static_cast<float>(options_.weight_decay)};
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (graph_.anatomy().tensors[i].part == Part::kBuffer) continue;
    Update(weights_[i], gradients_[i], velocities_.empty() ? at::Tensor() : velocities_[i],
           frozen_[i], rates);
  }
  runner_->WeightsChanged();
  return logits;
}

}  // namespace erode
