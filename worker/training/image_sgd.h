#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/image/runner.h"

namespace erode {

struct SgdOptions {
  double momentum = 0;
  double weight_decay = 0;
  Statistics statistics = Statistics::kFrozen;
};

// Stochastic gradient descent on an image model, as torch.optim.SGD does it.
class ImageSgd {
 public:
  // Changes `weights`, which are as MakeImageRunner takes them, in place.
  ImageSgd(const ImageGraph& graph, std::vector<at::Tensor> weights, SgdOptions options);

  // From now on, the tensor's weights whose flag is not 0 keep their bits, whatever their gradient.
  void Freeze(int tensor, std::span<const uint8_t> flags);

  // Takes one step, and gives the logits from before it. The weights may have been changed since
  // the last.
  at::Tensor Step(const at::Tensor& images, std::span<const int32_t> labels, double learning_rate);

  // For inference with the same weights.
  ImageRunner& runner() { return *runner_; }

  // Shaped as the weights, to save and restore. Empty without momentum.
  const std::vector<at::Tensor>& velocities() const { return velocities_; }

 private:
  const ImageGraph& graph_;
  const SgdOptions options_;
  std::vector<at::Tensor> weights_;
  std::vector<at::Tensor> gradients_;
  std::vector<at::Tensor> velocities_;
  // Undefined where nothing is frozen.
  std::vector<at::Tensor> frozen_;
  std::unique_ptr<ImageRunner> runner_;
};

}  // namespace erode
