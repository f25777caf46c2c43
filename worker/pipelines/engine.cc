#include "worker/pipelines/engine.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/memory.h"

namespace erode {

absl::Status SetUpEngine(const EngineOptions& options, int threads) {
  if (std::string_view device = options.device; device != "cpu") {
    uint32_t index = 0;
    if (!absl::ConsumePrefix(&device, "cuda:") || !absl::SimpleAtoi(device, &index)) {
      return BadInput("--device: ", Quoted(options.device), " is neither cpu nor cuda:N");
    }
    if (index >= at::getNumGPUs()) {
      return BadInput("--device: there is no ", options.device, "; this build of LibTorch sees ",
                      Count(static_cast<int64_t>(at::getNumGPUs()), "GPU"));
    }
    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
    at::globalContext().setDeterministicFillUninitializedMemory(false);
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
  }
  // This variable would let oneDNN compute fp32 products in less precision.
  setenv("ONEDNN_DEFAULT_FPMATH_MODE", "STRICT", /*replace=*/1);
  // Idle threads would otherwise spin for 200 ms, on cores that other workers need.
  setenv("KMP_BLOCKTIME", "1", /*replace=*/0);
  if (threads > 0) at::set_num_threads(threads);
  SetUpTensorMemory();
  return absl::OkStatus();
}

}  // namespace erode
