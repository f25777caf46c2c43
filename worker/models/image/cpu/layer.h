#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "worker/models/image/cpu/convolution.h"
#include "worker/models/image/cpu/normalization.h"
#include "worker/models/image/runner.h"

namespace erode::cpu {

// One layer of an ImageGraph, on a batch of maps.
class Layer {
 public:
  struct Input {
    int64_t images;
    Buffer maps;
    // Null if it has none.
    const float* shortcut;
    // Is set if Backward is to follow.
    std::optional<Statistics> learning;
  };

  struct Output {
    // Before and after pooling.
    Buffer active;
    Buffer pooled;
  };

  // `weights` are indexed as in the anatomy. All the arguments must outlive it.
  Layer(const Kernels& kernels, const ImageGraph::Layer& layer, std::span<float* const> weights,
        BufferPool& pool);

  MapShape active_shape() const { return shape_; }
  MapShape output_shape() const { return {layer_.output_side, shape_.pitch}; }

  // Packs the weights, as they are now, for all uses of Forward until DropPackedWeights.
  void KeepPackedWeights();
  void DropPackedWeights() { packed_.reset(); }
  int64_t packed_size() const { return convolution_.packed_size(); }

  Output Forward(const Input& input);

  // Takes the gradient of the output, and fills this layer's of `gradients`. It adds to the
  // gradients of the input and the shortcut, which it starts if they are empty. Either pointer may
  // be null. With no gradient to take, the output went unused.
  void Backward(Buffer of_output, Buffer* of_input, Buffer* of_shortcut,
                std::span<float* const> gradients);

 private:
  // What Backward needs of Forward.
  struct Saved {
    int64_t images = 0;
    bool measured = false;
    Buffer input;
    Buffer raw;
    Output output;
  };

  // A gradient to add to. If it is new, each image's is cleared just before it is first used.
  struct Sum {
    float* Prepared(int64_t image) const;

    float* values = nullptr;
    int64_t size = 0;
    bool is_new = false;
  };

  bool resamples() const { return resampled_.side != input_.side; }
  bool pools() const { return pooling_.size > 0; }
  Buffer Pack();
  Buffer Resampled(const Input& input);
  Sum SumIn(Buffer* buffer, MapShape shape, int64_t images);

  const Kernels& kernels_;
  const ImageGraph::Layer& layer_;
  const std::span<float* const> weights_;
  BufferPool& pool_;
  // What it is given, what its products read, and what they give.
  const MapShape input_;
  const MapShape resampled_;
  const MapShape shape_;
  const Pooling pooling_;
  const Convolution convolution_;
  Normalization normalization_;
  Buffer packed_;
  Saved saved_;
};

}  // namespace erode::cpu
