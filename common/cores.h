#pragma once

#include <optional>

namespace erode {

// The cores that this process is given, by its affinity, its cgroup's quota and its Slurm job, if
// they are fewer than the machine has.
std::optional<int> CoreLimit();

}  // namespace erode
