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

// The first `channels` of each pixel.
at::Tensor Copy(const Buffer& maps, int64_t images, cpu::MapShape shape, int64_t channels) {
  at::Tensor copy = at::empty({images, shape.side, shape.side, channels}, at::kFloat);
  auto* values = copy.data_ptr<float>();
  cpu::InParallel(0, images * shape.side * shape.side, [&](int64_t first, int64_t last) {
    for (int64_t pixel = first; pixel < last; ++pixel) {
      std::copy_n(maps.get() + (pixel * shape.pitch), channels, values + (pixel * channels));
    }
  });
  return copy;
}

class CpuRunner : public ImageRunner {
 public:
  CpuRunner(const ImageGraph& graph, std::vector<at::Tensor> weights, const cpu::Kernels& kernels)
      : graph_(graph), weights_(std::move(weights)), values_(ValuesOf(weights_)) {
    layers_.reserve(graph.layers().size());
    int64_t packed = 0;
    for (const ImageGraph::Layer& layer : graph.layers()) {
      TORCH_CHECK(layer.config.kernel() <= cpu::kMaxKernel, "a kernel is too large for the loops");
      packed += layers_.emplace_back(kernels, layer, values_, pool_).packed_size();
      if (packed <= kKeptWeights) ++keeping_layers_;
    }
  }

  void WeightsChanged() override {
    for (cpu::Layer& layer : layers_) layer.DropPackedWeights();
  }

  Midway Advance(const Midway& start, int layer) override {
    const Batch batch = Forward(start, layer, std::nullopt, nullptr);
    Midway end{layer};
    for (const auto& [index, maps] : batch.maps) {
      if (index < start.layer) {
        end.maps[index] = start.maps.at(index);
      } else {
        const cpu::MapShape shape = layers_[index].output_shape();
        end.maps[index] = Copy(maps, batch.images, shape, shape.pitch);
      }
    }
    return end;
  }

  at::Tensor Finish(const Midway& start, const LayerTaps* taps) override {
    const Batch batch = Forward(start, CountLayersToRun(graph_, taps), std::nullopt, taps);
    return taps == nullptr ? LogitsOf(batch) : at::Tensor();
  }

  at::Tensor Differentiate(const at::Tensor& images, std::span<const int32_t> labels,
                           Statistics statistics, std::span<const at::Tensor> gradients) override {
    const int64_t count = images.size(0);
    TORCH_CHECK(std::ssize(labels) == count, "there must be a label for each image");
    at::Tensor logits =
        LogitsOf(Forward(AtStart(images), std::ssize(layers_), statistics, nullptr));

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
  // As a Midway.
  struct Batch {
    int64_t images;
    std::map<int, Buffer> maps;
  };

  Batch Open(const Midway& start) {
    Batch batch{start.maps.begin()->second.size(0)};
    for (const auto& [index, maps] : start.maps) {
      if (index != Midway::kImages) {
        batch.maps[index] = Buffer(Buffer(), maps.data_ptr<float>());
        continue;
      }
      const int size = graph_.network().size();
      TORCH_CHECK(batch.images > 0 && maps.is_contiguous() &&
                      maps.sizes().equals({batch.images, size, size, 3}),
                  "the images do not fit the network");
      // The loops read a little past their end.
      batch.maps[index] = pool_.Take(maps.numel() + cpu::kStrip);
      std::copy_n(maps.const_data_ptr<float>(), maps.numel(), batch.maps[index].get());
    }
    return batch;
  }

  Batch Forward(const Midway& start, int end, std::optional<Statistics> learning,
                const LayerTaps* taps) {
    Batch batch = Open(start);
    for (int index = start.layer; index < end; ++index) {
      const v1::ImageLayer& config = graph_.layers()[index].config;
      cpu::Layer& layer = layers_[index];
      if (!learning.has_value() && index < keeping_layers_) layer.KeepPackedWeights();
      const cpu::Layer::Output output = layer.Forward(
          {batch.images, batch.maps.at(config.input()),
           config.has_shortcut() ? batch.maps.at(config.shortcut()).get() : nullptr, learning});
      if (IsTapped(taps, index)) {
        taps->visit(index,
                    Copy(output.active, batch.images, layer.active_shape(), config.channels()));
      }
      batch.maps[index] = output.pooled;
      DropUnread(graph_, index + 1, batch.maps);
    }
    return batch;
  }

  at::Tensor LogitsOf(const Batch& end) const {
    return Copy(end.maps.rbegin()->second, end.images, layers_.back().output_shape(),
                graph_.classes())
        .view({end.images, -1});
  }

  const ImageGraph& graph_;
  const std::vector<at::Tensor> weights_;
  const std::vector<float*> values_;
  cpu::BufferPool pool_;
  std::vector<cpu::Layer> layers_;
  // So many of the first keep their packed weights.
  int keeping_layers_ = 0;
};

}  // namespace

std::unique_ptr<ImageRunner> MakeCpuRunner(const ImageGraph& graph, std::vector<at::Tensor> weights,
                                           const cpu::Kernels& kernels) {
  return std::make_unique<CpuRunner>(graph, std::move(weights), kernels);
}

}  // namespace erode
