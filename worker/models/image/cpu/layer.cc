#include "worker/models/image/cpu/layer.h"

#include <algorithm>
#include <utility>

#include "worker/models/image/runner_rules.h"

namespace erode::cpu {
namespace {

int PitchOf(int channels) { return (channels + kStrip - 1) / kStrip * kStrip; }

// Calls `visit` with the place of each pixel of a resampled map, that of each pixel that it
// averages, and the share of that one.
template <typename Visitor>
void ForEachShare(MapShape from, MapShape to, Visitor visit) {
  for (int cell = 0; cell < to.side * to.side; ++cell) {
    const CellRange rows = AveragedRange(cell / to.side, from.side, to.side);
    const CellRange columns = AveragedRange(cell % to.side, from.side, to.side);
    for (int64_t y = rows.first; y < rows.first + rows.count; ++y) {
      for (int x = columns.first; x < columns.first + columns.count; ++x) {
        visit(int64_t{cell} * to.pitch, ((y * from.side) + x) * from.pitch,
              1.0F / static_cast<float>(rows.count * columns.count));
      }
    }
  }
}

}  // namespace

Layer::Layer(const Kernels& kernels, const ImageGraph::Layer& layer,
             std::span<float* const> weights, BufferPool& pool)
    : kernels_(kernels),
      layer_(layer),
      weights_(weights),
      pool_(pool),
      // The images themselves have no spare channels.
      input_{layer.input_side,
             layer.config.input() < 0 ? layer.input_channels : PitchOf(layer.input_channels)},
      resampled_{layer.config.dense() ? layer.config.kernel() : layer.input_side, input_.pitch},
      shape_{layer.side, PitchOf(layer.config.channels())},
      pooling_{PoolingWindow(layer.config), layer.output_side},
      convolution_(kernels, {.input_side = resampled_.side,
                             .input_channels = layer.input_channels,
                             .input_pitch = resampled_.pitch,
                             .side = shape_.side,
                             .filters = layer.config.channels(),
                             .pitch = shape_.pitch,
                             .kernel = layer.config.kernel(),
                             .stride = layer.config.stride(),
                             .padding = layer.config.padding()}),
      normalization_(layer, shape_.pitch, weights) {}

Buffer Layer::Pack() {
  return packed_ != nullptr ? packed_ : convolution_.Pack(weights_[layer_.weight], pool_);
}

void Layer::KeepPackedWeights() { packed_ = Pack(); }

Buffer Layer::Resampled(const Input& input) {
  Buffer resampled = pool_.Take((input.images * resampled_.size()) + kStrip);
  ForEachInParallel(0, input.images, [&](int64_t image) {
    const float* from = input.maps.get() + (image * input_.size());
    float* to = resampled.get() + (image * resampled_.size());
    std::fill_n(to, resampled_.size(), 0.0F);
    ForEachShare(input_, resampled_, [&](int64_t cell, int64_t pixel, float share) {
      kernels_.add(input_.pitch, share, from + pixel, to + cell);
    });
  });
  return resampled;
}

Layer::Output Layer::Forward(const Input& input) {
  const int64_t images = input.images;
  const bool learning = input.learning.has_value();
  const bool measured = learning && UsesBatchStatistics(layer_, images, *input.learning);
  const Buffer maps = resamples() ? Resampled(input) : input.maps;
  const Buffer raw = pool_.Take(images * shape_.size());
  Output output;
  output.active = learning ? pool_.Take(images * shape_.size()) : raw;
  output.pooled = pools() ? pool_.Take(images * output_shape().size()) : output.active;

  const auto measure = [&](int64_t image) {
    kernels_.measure(shape_, raw.get() + (image * shape_.size()), normalization_.sums(image));
  };
  const auto activate = [&](int64_t image) {
    const int64_t at = image * shape_.size();
    kernels_.activate(shape_, raw.get() + at, normalization_.affine(),
                      input.shortcut == nullptr ? nullptr : input.shortcut + at,
                      layer_.config.relu(), output.active.get() + at);
    if (!pools()) return;
    kernels_.pool(shape_, pooling_, output.active.get() + at,
                  output.pooled.get() + (image * output_shape().size()));
  };
  normalization_.Start(images);
  if (measured) {
    convolution_.Forward(Pack().get(), images, maps.get(), raw.get(), measure);
    normalization_.UseMeasured();
    ForEachInParallel(0, images, activate);
  } else {
    convolution_.Forward(Pack().get(), images, maps.get(), raw.get(), activate);
  }
  if (learning) saved_ = {images, measured, maps, raw, output};
  return output;
}

float* Layer::Sum::Prepared(int64_t image) const {
  if (is_new) std::fill_n(values + (image * size), size, 0.0F);
  return values + (image * size);
}

Layer::Sum Layer::SumIn(Buffer* buffer, MapShape shape, int64_t images) {
  if (buffer == nullptr) return {};
  const bool is_new = *buffer == nullptr;
  if (is_new) *buffer = pool_.Take(images * shape.size());
  return {buffer->get(), shape.size(), is_new};
}

void Layer::Backward(Buffer of_output, Buffer* of_input, Buffer* of_shortcut,
                     std::span<float* const> gradients) {
  const Saved saved = std::exchange(saved_, {});
  const int64_t images = saved.images;
  const Sum output_sum = SumIn(&of_output, output_shape(), images);
  const Sum shortcut_sum = SumIn(of_shortcut, shape_, images);
  const Sum input_sum = SumIn(of_input, input_, images);
  Buffer of_resampled;
  const bool spreads = resamples() && of_input != nullptr;
  const Sum products_sum = spreads ? SumIn(&of_resampled, resampled_, images) : input_sum;
  const Buffer gradient = pools() ? pool_.Take(images * shape_.size()) : of_output;

  const auto gate = [&](int64_t image) {
    const int64_t at = image * shape_.size();
    const float* active = saved.output.active.get() + at;
    const float* given = output_sum.Prepared(image);
    if (pools()) {
      kernels_.unpool(shape_, pooling_, active,
                      saved.output.pooled.get() + (image * output_sum.size), given,
                      gradient.get() + at);
    }
    kernels_.gate(shape_, layer_.config.relu() ? active : nullptr, saved.raw.get() + at,
                  normalization_.affine().mean, gradient.get() + at, normalization_.sums(image));
    if (of_shortcut == nullptr) return;
    kernels_.add(shape_.size(), 1, gradient.get() + at, shortcut_sum.Prepared(image));
  };
  if (saved.measured) {
    ForEachInParallel(0, images, gate);
    normalization_.Differentiate(gradients);
  }
  const auto prepare = [&](int64_t image) {
    if (!saved.measured) gate(image);
    const int64_t at = image * shape_.size();
    kernels_.rescale(shape_, normalization_.affine().scale,
                     saved.measured ? saved.raw.get() + at : nullptr, normalization_.correction(),
                     gradient.get() + at);
    products_sum.Prepared(image);
  };
  convolution_.Backward(
      weights_[layer_.weight],
      {images, saved.input.get(), gradient.get(), products_sum.values, gradients[layer_.weight]},
      pool_, prepare);
  if (!saved.measured) normalization_.Differentiate(gradients);

  if (!spreads) return;
  ForEachInParallel(0, images, [&](int64_t image) {
    const float* from = products_sum.values + (image * products_sum.size);
    float* to = input_sum.Prepared(image);
    ForEachShare(input_, resampled_, [&](int64_t cell, int64_t pixel, float share) {
      kernels_.add(input_.pitch, share, from + cell, to + pixel);
    });
  });
}

}  // namespace erode::cpu
