// The settings and the state that all of a worker's engine shares.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

namespace erode {

struct EngineOptions {
  // "cpu"; GPUs to spread a model's blocks over, as in "cuda:0,cuda:1"; or "cuda" for all that are
  // visible.
  std::string device = "cpu";
  // For the intact model's activations.
  int64_t cache_bytes = int64_t{512} << 20;
};

// Shared between the engine's thread and those that watch it.
struct EngineProgress {
  // Set to make the engine give up its run, with kCancelled, at the next batch.
  std::atomic<bool> abandon = false;
  std::atomic<int64_t> tokens = 0;
  std::atomic<int64_t> cache_bytes = 0;
};

// The GPUs that this process can use: none in a build without CUDA.
int CountGpus();

// Checks the devices, and makes this process's arithmetic exact and repeatable. Call it first, on
// the engine's thread. With `threads` 0, LibTorch chooses.
absl::Status SetUpEngine(const EngineOptions& options, int threads);

// The functions below take options that SetUpEngine has accepted.

// "cpu" or "cuda".
std::string DeviceKind(const EngineOptions& options);

// As in "cuda:0,cuda:1", with a plain "cuda" spelled out.
std::string DeviceNames(const EngineOptions& options);

// What the devices can hold. For the CPU, that is the machine's memory or the limit of this
// process's control group. For GPUs, it is their total, less a reserve on each for CUDA itself.
absl::StatusOr<int64_t> DeviceMemoryBytes(const EngineOptions& options);

// Call this after a failed run, on the engine's thread, once the subject is discarded. It gives
// cached memory back and checks that each device still computes correctly. After an error, such as
// a CUDA fault that sticks, the process is of no further use.
absl::Status RecoverDevices(const EngineOptions& options);

}  // namespace erode
