#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "client/local/home.h"
#include "client/local/process.h"

namespace erode {

struct PoolOptions {
  // Default: one for each device.
  std::optional<int> workers;
  // Dealt to the workers in turn. Default: the visible GPUs of a CUDA build, or else cpu.
  std::vector<std::string> devices;
  // For each worker. Default: OMP_NUM_THREADS, or an equal share of the cores.
  std::optional<int> threads;
  std::optional<int> cache_mb;
  std::optional<int> memory_mb;
  // Worker i serves /metrics on loopback at this port + 1 + i.
  std::optional<int> metrics_port;

  bool operator==(const PoolOptions&) const = default;
};

// Worker processes on this machine. They stop with the pool, handing their work back. Use it from
// one thread, which must outlive it.
class WorkerPool {
 public:
  // With a `sweep_id` other than 0, the workers take only that sweep's tasks.
  static absl::StatusOr<WorkerPool> Start(const Home& home, const std::string& server,
                                          const PoolOptions& options, int64_t sweep_id);

  WorkerPool(WorkerPool&&) = default;
  ~WorkerPool();

  absl::Status AwaitReady();

  // Replaces workers that were killed or stopped, and goes on without those that are broken. Fails
  // if all are, or if one gave up with another error.
  absl::Status Tend();

 private:
  WorkerPool() = default;

  std::vector<std::unique_ptr<Process>> workers_;
};

}  // namespace erode
