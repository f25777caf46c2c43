#include "worker/models/image/runner.h"

#include "worker/models/image/torch_runner.h"

namespace erode {

std::unique_ptr<ImageRunner> MakeImageRunner(const ImageGraph& graph,
                                             std::vector<at::Tensor> weights) {
  return MakeTorchRunner(graph, std::move(weights));
}

}  // namespace erode
