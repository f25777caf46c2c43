// All of erode's own CUDA code.
#include <cuda_runtime.h>

#include "worker/erosion/lanes.h"

namespace erode {
namespace {

constexpr uint32_t kBlockSize = 256;

__global__ void __launch_bounds__(kBlockSize) RewriteLanes(const LaneJob job) {
  const uint32_t lane = blockIdx.x * kBlockSize + threadIdx.x;
  if (lane < job.lanes) RewriteLane(job, lane);
}

}  // namespace

const char* LaunchLanes(const LaneJob& job) {
  RewriteLanes<<<(job.lanes + kBlockSize - 1) / kBlockSize, kBlockSize>>>(job);
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace erode
