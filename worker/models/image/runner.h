// Runs an image model forwards and backwards, in fp32.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/image/graph.h"

namespace erode {

// Reads the outputs of some layers as a batch goes through.
struct LayerTaps {
  // In rising order.
  std::vector<int> layers;
  // `values` is the layer's output after any ReLU and before any pooling, as [images, side, side,
  // channels] on the weights' device. It is good only during the call.
  std::function<void(int layer, const at::Tensor& values)> visit;
};

// What batch norm divides by while the model learns.
enum class Statistics : uint8_t {
  kFrozen,
  // Those of the batch. The running ones move a tenth of the way to them, as in PyTorch.
  kBatch,
};

// A batch on its way through the layers, which only the runner that brought it there can read.
struct Midway {
  static constexpr int kImages = -1;

  // The next to run.
  int layer = 0;
  // What that layer and later ones read, by the layer that gave it.
  std::map<int, at::Tensor> maps;
};

inline Midway AtStart(const at::Tensor& images) { return {0, {{Midway::kImages, images}}}; }

// Not thread-safe, though it uses LibTorch's threads. No bit of a result depends on their number.
// Images are contiguous [images, size, size, 3] and logits [images, classes], both on the CPU.
class ImageRunner {
 public:
  virtual ~ImageRunner() = default;

  // Call this after any change to the weights, before the next use.
  virtual void WeightsChanged() = 0;

  // Gives the logits. With `taps`, it gives nothing, and stops at the last layer that they read.
  at::Tensor Infer(const at::Tensor& images, const LayerTaps* taps = nullptr) {
    return Finish(AtStart(images), taps);
  }

  // These do the same in parts, with the same bits. Advance stops before `layer`.
  virtual Midway Advance(const Midway& start, int layer) = 0;
  virtual at::Tensor Finish(const Midway& start, const LayerTaps* taps) = 0;

  // Gives the logits, and fills `gradients`, which are shaped and placed as the weights are, with
  // those of the mean cross-entropy. It leaves a buffer's alone.
  virtual at::Tensor Differentiate(const at::Tensor& images, std::span<const int32_t> labels,
                                   Statistics statistics,
                                   std::span<const at::Tensor> gradients) = 0;
};

// `weights` are contiguous, on one device, and indexed as in the anatomy. The runner shares their
// memory, and `graph` must outlive it.
std::unique_ptr<ImageRunner> MakeImageRunner(const ImageGraph& graph,
                                             std::vector<at::Tensor> weights);

}  // namespace erode
