// Workers as a Slurm job array.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

struct SlurmOptions {
  int workers = 0;
  int idle_seconds = 120;
  // They come after erode's own, and so override them.
  std::vector<std::string> sbatch;
};

// Whether the options for sbatch name GPUs.
bool AsksForGpus(const SlurmOptions& options);

// Fails unless sbatch runs and `server` names a coordinator.
absl::Status CheckSlurm(const std::string& server, const SlurmOptions& options);

// Submits workers that take only this sweep, with the caller's token file, and returns the job's
// id. What sbatch says goes to stderr.
absl::StatusOr<int64_t> SubmitWorkers(const std::string& server, int64_t sweep_id,
                                      const SlurmOptions& options);

}  // namespace erode
