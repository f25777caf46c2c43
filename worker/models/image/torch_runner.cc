#include "worker/models/image/torch_runner.h"

#include <algorithm>
#include <optional>

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include "worker/models/image/runner_rules.h"

namespace erode {
namespace {

using Layer = ImageGraph::Layer;

// Adaptive average pooling as two products, since its own gradient is not repeatable on a GPU.
at::Tensor Resample(const at::Tensor& maps, int from, int to) {
  if (from == to) return maps;
  at::Tensor shares = at::zeros({to, from}, at::kFloat);
  for (int cell = 0; cell < to; ++cell) {
    const auto [first, count] = AveragedRange(cell, from, to);
    shares[cell].narrow(0, first, count).fill_(1.0 / count);
  }
  shares = shares.to(maps.options());
  return shares.matmul(maps.matmul(shares.t()));
}

at::Tensor Pool(const at::Tensor& maps, int window) {
  return window == 0 ? maps : at::max_pool2d(maps, window, /*stride=*/2, /*padding=*/window - 2);
}

// All of a layer up to its shortcut. Maps are [images, channels, side, side].
at::Tensor Weigh(const Layer& layer, const at::Tensor& input, std::span<const at::Tensor> weights,
                 Statistics statistics) {
  const v1::ImageLayer& config = layer.config;
  std::optional<at::Tensor> bias;
  if (config.bias()) bias = weights[layer.bias];
  at::Tensor maps;
  if (config.dense()) {
    const at::Tensor features = Resample(input, layer.input_side, config.kernel()).flatten(1);
    maps = at::linear(features, weights[layer.weight], bias).unsqueeze(2).unsqueeze(3);
  } else {
    maps = at::convolution(input, weights[layer.weight], bias, {config.stride(), config.stride()},
                           {config.padding(), config.padding()}, /*dilation=*/{1, 1},
                           /*transposed=*/false, /*output_padding=*/{0, 0}, /*groups=*/1);
  }
  if (config.norm().empty()) return maps;
  return at::batch_norm(maps, weights[layer.scale], weights[layer.shift],
                        weights[layer.running_mean], weights[layer.running_variance],
                        UsesBatchStatistics(layer, maps.size(0), statistics), kBatchNormMomentum,
                        kBatchNormEpsilon, /*cudnn_enabled=*/true);
}

at::Tensor LogitsOf(const Midway& end) {
  return end.maps.at(end.layer - 1).flatten(1).cpu().contiguous();
}

class TorchRunner : public ImageRunner {
 public:
  TorchRunner(const ImageGraph& graph, std::vector<at::Tensor> weights)
      : graph_(graph), weights_(std::move(weights)) {}

  void WeightsChanged() override {}

  Midway Advance(const Midway& start, int layer) override {
    const c10::InferenceMode inference;
    return Forward(start, layer, weights_, Statistics::kFrozen, nullptr);
  }

  at::Tensor Finish(const Midway& start, const LayerTaps* taps) override {
    const c10::InferenceMode inference;
    const Midway end =
        Forward(start, CountLayersToRun(graph_, taps), weights_, Statistics::kFrozen, taps);
    return taps == nullptr ? LogitsOf(end) : at::Tensor();
  }

  at::Tensor Differentiate(const at::Tensor& images, std::span<const int32_t> labels,
                           Statistics statistics, std::span<const at::Tensor> gradients) override {
    // Autograd refuses tensors that were made for inference, but not copies of them.
    const c10::InferenceMode learning(false);
    std::vector<at::Tensor> copies;
    for (const TensorInfo& tensor : graph_.anatomy().tensors) {
      copies.push_back(weights_[copies.size()].clone());
      copies.back().requires_grad_(tensor.part != Part::kBuffer);
    }
    const at::Tensor logits = LogitsOf(Forward(
        AtStart(images.clone()), CountLayersToRun(graph_, nullptr), copies, statistics, nullptr));
    const std::vector<int64_t> classes(labels.begin(), labels.end());
    at::cross_entropy_loss(logits, at::tensor(classes, at::kLong)).backward();

    const c10::InferenceMode inference;
    for (size_t i = 0; i < copies.size(); ++i) {
      if (!copies[i].requires_grad()) {
        weights_[i].copy_(copies[i]);
      } else if (copies[i].grad().defined()) {
        gradients[i].copy_(copies[i].grad());
      } else {
        gradients[i].zero_();
      }
    }
    return logits.detach();
  }

 private:
  Midway Forward(Midway batch, int end, std::span<const at::Tensor> weights, Statistics statistics,
                 const LayerTaps* taps) const {
    while (batch.layer < end) {
      const int index = batch.layer++;
      const Layer& layer = graph_.layers()[index];
      const v1::ImageLayer& config = layer.config;
      at::Tensor maps = batch.maps.at(config.input());
      if (config.input() == Midway::kImages) {
        maps = maps.to(weights.front().options()).permute({0, 3, 1, 2});
      }
      maps = Weigh(layer, maps, weights, statistics);
      if (config.has_shortcut()) maps = maps.add(batch.maps.at(config.shortcut()));
      if (config.relu()) maps = maps.relu();
      if (IsTapped(taps, index)) taps->visit(index, maps.permute({0, 2, 3, 1}).contiguous());
      batch.maps[index] = Pool(maps, PoolingWindow(config));
      DropUnread(graph_, batch.layer, batch.maps);
    }
    return batch;
  }

  const ImageGraph& graph_;
  const std::vector<at::Tensor> weights_;
};

}  // namespace

std::unique_ptr<ImageRunner> MakeTorchRunner(const ImageGraph& graph,
                                             std::vector<at::Tensor> weights) {
  return std::make_unique<TorchRunner>(graph, std::move(weights));
}

}  // namespace erode
