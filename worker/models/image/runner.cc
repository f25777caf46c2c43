#include "worker/models/image/runner.h"

#include "worker/models/image/cpu/cpu_runner.h"
#include "worker/models/image/torch_runner.h"

namespace erode {

std::unique_ptr<ImageRunner> MakeImageRunner(const ImageGraph& graph,
                                             std::vector<at::Tensor> weights) {
  if (!weights.front().is_cpu()) return MakeTorchRunner(graph, std::move(weights));
  return MakeCpuRunner(graph, std::move(weights), *cpu::SupportedKernels().front());
}

}  // namespace erode
