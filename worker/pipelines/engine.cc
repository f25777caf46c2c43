#include "worker/pipelines/engine.h"

#include <set>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/devices.h"
#include "worker/models/memory.h"

namespace erode {
namespace {

absl::Status CheckGpus(std::string_view list) {
  const auto missing = [](std::string_view name) {
    return BadInput("there is no ", name, "; ",
                    at::detail::getCUDAHooks().isBuilt()
                        ? absl::StrCat("CUDA sees ", Count(CountGpus(), "GPU"))
                        : "this build of erode has no CUDA");
  };
  if (list == "cuda") return CountGpus() > 0 ? absl::OkStatus() : missing("GPU");
  std::set<uint32_t> indexes;
  for (const std::string_view name : absl::StrSplit(list, ',')) {
    uint32_t index = 0;
    if (!absl::SimpleAtoi(absl::StripPrefix(name, "cuda:"), &index) ||
        name != absl::StrCat("cuda:", index)) {
      return BadInput(Quoted(list), " is neither cpu nor cuda:N, nor a list like cuda:0,cuda:1");
    }
    if (!indexes.insert(index).second) return BadInput(name, " is listed twice");
  }
  const uint32_t last = *indexes.rbegin();
  return last < at::getNumGPUs() ? absl::OkStatus() : missing(absl::StrCat("cuda:", last));
}

void MakeGpusRepeatable() {
  // cuBLAS reads these when it starts.
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/1);
  setenv("NVIDIA_TF32_OVERRIDE", "0", /*replace=*/1);
  at::Context& context = at::globalContext();
  context.setDeterministicAlgorithms(true, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(false);
  // Half-precision products are summed in fp32, as on the CPU.
  context.setAllowFP16ReductionCuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
  // That leaves attention to plain matrix products. Of the fused kernels that take a mask, one
  // builds fp32 out of TF32 whatever is set above, and the other plans anew for each shape.
  context.setSDPUseMemEfficient(false);
  context.setSDPUseCuDNN(false);
}

absl::Status Recover(c10::Device device, c10::Device previous) {
  ReleaseCachedMemory(device);
  return ComputesExactly(device, previous) ? absl::OkStatus()
                                           : absl::InternalError("a matrix product came out wrong");
}

}  // namespace

int CountGpus() { return static_cast<int>(at::getNumGPUs()); }

absl::Status SetUpEngine(const EngineOptions& options, int threads) {
  if (options.device != "cpu") {
    ERODE_RETURN_IF_ERROR(At("--device", CheckGpus(options.device)));
    MakeGpusRepeatable();
  }
  // This variable would let oneDNN compute fp32 products in less precision.
  setenv("ONEDNN_DEFAULT_FPMATH_MODE", "STRICT", /*replace=*/1);
  // Idle threads would otherwise spin for 200 ms, on cores that other workers need.
  setenv("KMP_BLOCKTIME", "1", /*replace=*/0);
  if (threads > 0) at::set_num_threads(threads);
  SetUpTensorMemory();
  // A GPU that this build cannot drive shows here, and not in every run.
  return options.device == "cpu" ? absl::OkStatus() : RecoverDevices(options);
}

std::string DeviceKind(const EngineOptions& options) {
  return c10::DeviceTypeName(DevicesOf(options.device).front().type(), /*lower_case=*/true);
}

std::string DeviceNames(const EngineOptions& options) {
  return absl::StrJoin(DevicesOf(options.device), ",", absl::StreamFormatter());
}

absl::StatusOr<int64_t> DeviceMemoryBytes(const EngineOptions& options) {
  return Catching(absl::StatusCode::kInternal, [&]() -> absl::StatusOr<int64_t> {
    int64_t bytes = 0;
    for (const c10::Device device : DevicesOf(options.device)) bytes += CapacityBytes(device);
    return bytes;
  });
}

absl::Status RecoverDevices(const EngineOptions& options) {
  const std::vector<c10::Device> devices = DevicesOf(options.device);
  for (c10::Device previous = devices.back(); const c10::Device device : devices) {
    ERODE_RETURN_IF_ERROR(At(device.str(), Catching(absl::StatusCode::kInternal,
                                                    [&] { return Recover(device, previous); })));
    previous = device;
  }
  return absl::OkStatus();
}

}  // namespace erode
