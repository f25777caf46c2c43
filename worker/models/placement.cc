#include "worker/models/placement.h"

#include <map>
#include <numeric>

namespace erode {

std::vector<int> PlaceTensors(const Anatomy& anatomy, std::span<const int64_t> capacities) {
  std::map<int, double> block_sizes;
  double weights = 0;
  for (const TensorInfo& tensor : anatomy.tensors) {
    block_sizes[tensor.block] += static_cast<double>(tensor.size());
    weights += static_cast<double>(tensor.size());
  }
  const double weights_per_byte =
      weights / std::accumulate(capacities.begin(), capacities.end(), 0.0);

  // Laid end to end, the blocks go to the devices that their middles fall on.
  std::map<int, int> block_devices;
  int device = -1;
  double device_end = 0;
  double block_start = 0;
  for (const auto& [block, size] : block_sizes) {
    while (block_start + (size / 2) > device_end && device + 1 < std::ssize(capacities)) {
      device_end += static_cast<double>(capacities[++device]) * weights_per_byte;
    }
    block_devices[block] = device;
    block_start += size;
  }

  std::vector<int> devices;
  devices.reserve(anatomy.tensors.size());
  for (const TensorInfo& tensor : anatomy.tensors) devices.push_back(block_devices[tensor.block]);
  return devices;
}

}  // namespace erode
