#include "common/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include <absl/strings/numbers.h>

#include "common/files.h"

namespace erode {
namespace {

// Lowers `cores` to the quota of this process's cgroup, and of those above it.
void ApplyQuotas(int64_t& cores) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      int64_t quota = 0;
      int64_t period = 0;
      std::ifstream("/sys/fs/cgroup" / group / "cpu.max") >> quota >> period;
      if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
      if (group.empty()) break;
    }
  }
}

}  // namespace

std::optional<int> CoreLimit() {
  const int64_t all = sysconf(_SC_NPROCESSORS_ONLN);
  int64_t cores = all;
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) cores = CPU_COUNT(&set);
  ApplyQuotas(cores);
  // Slurm does not always bind a job to its cores.
  for (const char* name : {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"}) {
    if (int64_t given = 0; absl::SimpleAtoi(Environment(name).value_or(""), &given) && given > 0) {
      cores = std::min(cores, given);
    }
  }
  return cores < all ? std::optional<int>(cores) : std::nullopt;
}

}  // namespace erode
