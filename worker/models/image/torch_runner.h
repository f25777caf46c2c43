#pragma once

#include <memory>
#include <vector>

#include "worker/models/image/runner.h"

namespace erode {

// A runner on LibTorch's operators and autograd, for any device. On the CPU its last bits follow
// the batch and the number of threads, so there it serves only to check the other; for that,
// its weights may be doubles.
std::unique_ptr<ImageRunner> MakeTorchRunner(const ImageGraph& graph,
                                             std::vector<at::Tensor> weights);

}  // namespace erode
