#include "worker/models/image/cpu/cpu_runner.h"

#include <algorithm>
#include <cmath>

#include <ATen/ops/empty.h>

#include "worker/models/image/cpu/layer.h"
#include "worker/models/image/runner_rules.h"

namespace erode {
namespace {

using cpu::Buffer;

// The floats of packed weights that inference keeps. Those of later layers are packed for each
// batch.
constexpr int64_t kKeptWeights = int64_t{64} << 20;

std::vector<float*> ValuesOf(std::span<const at::Tensor> tensors) {
  std::vector<float*> values;
  values.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) {
    values.push_back(tensor.defined() ? tensor.data_ptr<float>() : nullptr);
  }
  return values;
}

// Of the cross-entropy of one image in `images`.
void DifferentiateLoss(std::span<const float> logits, int label, int64_t images, float* gradient) {
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  for (int i = 0; i < std::ssize(logits); ++i) {
    gradient[i] = ((std::exp(logits[i] - largest) / total) - (i == label ? 1 : 0)) / images;
  }
}

class CpuRunner : public ImageRunner {
 public:
  CpuRunner(const ImageGraph& graph, std::vector<at::Tensor> weights, const cpu::Kernels& kernels)
      : graph_(graph),
        weights_(std::move(weights)),
        values_(ValuesOf(weights_)),
        last_readers_(LastReaders(graph)) {
    layers_.reserve(graph.layers().size());
    for (const ImageGraph::Layer& layer : graph.layers()) {
      TORCH_CHECK(layer.config.kernel() <= cpu::kMaxKernel, "a kernel is too large for the loops");
      layers_.emplace_back(kernels, layer, values_, pool_);
    }
  }

  void WeightsChanged() override {
    for (cpu::Layer& layer : layers_) layer.DropPackedWeights();
  }

  at::Tensor Infer(const at::Tensor& images, const LayerTaps* taps) override {
    return Forward(images, std::nullopt, taps);
  }

  at::Tensor Differentiate(const at::Tensor& images, std::span<const int32_t> labels,
                           Statistics statistics, std::span<const at::Tensor> gradients) override {
    const int64_t count = images.size(0);
    TORCH_CHECK(std::ssize(labels) == count, "there must be a label for each image");
    at::Tensor logits = Forward(images, statistics, nullptr);

    std::vector<Buffer> of_outputs(layers_.size());
    const int64_t pitch = layers_.back().output_shape().pitch;
    const size_t classes = graph_.classes();
    of_outputs.back() = pool_.Take(count * pitch);
    cpu::ForEachInParallel(0, count, [&](int64_t image) {
      DifferentiateLoss({logits.const_data_ptr<float>() + (image * classes), classes},
                        labels[image], count, of_outputs.back().get() + (image * pitch));
    });
    const std::vector<float*> values = ValuesOf(gradients);
    for (size_t index = layers_.size(); index-- > 0;) {
      const v1::ImageLayer& config = graph_.layers()[index].config;
      layers_[index].Backward(
          std::move(of_outputs[index]), config.input() < 0 ? nullptr : &of_outputs[config.input()],
          config.has_shortcut() ? &of_outputs[config.shortcut()] : nullptr, values);
    }
    return logits;
  }

 private:
  at::Tensor Forward(const at::Tensor& images, std::optional<Statistics> learning,
                     const LayerTaps* taps) {
    const int64_t count = images.size(0);
    const int size = graph_.network().size();
    TORCH_CHECK(
        count > 0 && images.is_contiguous() && images.sizes().equals({count, size, size, 3}),
        "the images do not fit the network");
    // The loops read a little past the end.
    const Buffer pixels = pool_.Take(images.numel() + cpu::kStrip);
    std::copy_n(images.const_data_ptr<float>(), images.numel(), pixels.get());

    std::vector<Buffer> outputs(CountLayersToRun(graph_, taps));
    int64_t packed = 0;
    for (int index = 0; index < std::ssize(outputs); ++index) {
      const v1::ImageLayer& config = graph_.layers()[index].config;
      cpu::Layer& layer = layers_[index];
      packed += layer.packed_size();
      if (!learning.has_value() && packed <= kKeptWeights) layer.KeepPackedWeights();
      const cpu::Layer::Output output = layer.Forward(
          {count, config.input() < 0 ? pixels : outputs[config.input()],
           config.has_shortcut() ? outputs[config.shortcut()].get() : nullptr, learning});
      if (IsTapped(taps, index)) taps->visit(index, Compact(index, count, output.active.get()));
      outputs[index] = output.pooled;
      for (int earlier = 0; earlier < index; ++earlier) {
        if (last_readers_[earlier] == index) outputs[earlier].reset();
      }
    }
    if (taps != nullptr) return {};
    return Compact(std::ssize(outputs) - 1, count, outputs.back().get()).view({count, -1});
  }

  // A layer's maps before pooling, without their spare channels.
  at::Tensor Compact(int index, int64_t images, const float* maps) const {
    const auto [side, pitch] = layers_[index].active_shape();
    const int64_t channels = graph_.layers()[index].config.channels();
    at::Tensor compact = at::empty({images, side, side, channels}, at::kFloat);
    auto* values = compact.data_ptr<float>();
    cpu::InParallel(0, images * side * side, [&](int64_t first, int64_t last) {
      for (int64_t pixel = first; pixel < last; ++pixel) {
        std::copy_n(maps + (pixel * pitch), channels, values + (pixel * channels));
      }
    });
    return compact;
  }

  const ImageGraph& graph_;
  const std::vector<at::Tensor> weights_;
  const std::vector<float*> values_;
  const std::vector<int> last_readers_;
  cpu::BufferPool pool_;
  std::vector<cpu::Layer> layers_;
};

}  // namespace

std::unique_ptr<ImageRunner> MakeCpuRunner(const ImageGraph& graph, std::vector<at::Tensor> weights,
                                           const cpu::Kernels& kernels) {
  return std::make_unique<CpuRunner>(graph, std::move(weights), kernels);
}

}  // namespace erode
