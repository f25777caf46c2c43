#include "worker/models/devices.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <absl/strings/str_split.h>
#include <c10/core/CachingDeviceAllocator.h>

namespace erode {
namespace {

// For a GPU's context, and the code and workspaces of its libraries.
constexpr int64_t kGpuReserveBytes = int64_t{1} << 30;

c10::DeviceAllocator& GpuAllocator() {
  at::globalContext().lazyInitDevice(at::kCUDA);
  return *c10::getDeviceAllocator(at::kCUDA);
}

}  // namespace

std::vector<c10::Device> DevicesOf(std::string_view list) {
  std::vector<c10::Device> devices;
  if (list == "cuda") {
    while (devices.size() < at::getNumGPUs()) devices.emplace_back(at::kCUDA, devices.size());
    return devices;
  }
  for (const std::string_view name : absl::StrSplit(list, ',')) {
    devices.emplace_back(std::string(name));
  }
  return devices;
}

int64_t HostMemoryBytes(const std::filesystem::path& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    // In a container, the group may be mounted as the top one, whatever its path.
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    for (const std::filesystem::path& part : std::filesystem::path(fields[2])) {
      group /= part.relative_path();
      if (int64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

int64_t CapacityBytes(c10::Device device) {
  if (!device.is_cuda()) return HostMemoryBytes();
  const auto total = static_cast<int64_t>(GpuAllocator().getMemoryInfo(device.index()).second);
  return std::max(total - kGpuReserveBytes, total / 2);
}

void ReleaseCachedMemory(c10::Device device) {
  if (device.is_cuda()) GpuAllocator().emptyCache();
  malloc_trim(0);
}

bool ComputesExactly(c10::Device device, c10::Device source) {
  // Whole numbers of up to 14 bits, whose sums fp32 holds exactly in any order.
  constexpr int64_t kSide = 128;
  const at::Tensor left = at::arange(kSide * kSide, at::kLong).view({kSide, kSide});
  const at::Tensor right = left.remainder(7);
  const at::Tensor product =
      left.to(source, at::kFloat).to(device).mm(right.to(device, at::kFloat));
  return product.cpu().equal(left.mm(right).to(at::kFloat));
}

}  // namespace erode
