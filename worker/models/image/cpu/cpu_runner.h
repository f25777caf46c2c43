#pragma once

#include <memory>
#include <vector>

#include "worker/models/image/cpu/kernels.h"
#include "worker/models/image/runner.h"

namespace erode {

// A runner on erode's own loops, for weights on the CPU. An image's logits do not depend on its
// batch. Denormal numbers count as zero.
std::unique_ptr<ImageRunner> MakeCpuRunner(const ImageGraph& graph, std::vector<at::Tensor> weights,
                                           const cpu::Kernels& kernels);

}  // namespace erode
