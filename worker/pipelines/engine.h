// The settings and the state that all of a worker's engine shares.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <absl/status/status.h>

namespace erode {

struct EngineOptions {
  // "cpu" or "cuda:N".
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

// Checks the device, and makes this process's arithmetic exact and repeatable. Call it first, on
// the engine's thread. With `threads` 0, LibTorch chooses.
absl::Status SetUpEngine(const EngineOptions& options, int threads);

}  // namespace erode
