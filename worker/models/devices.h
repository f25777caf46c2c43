// The devices that a worker computes on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include <c10/core/Device.h>

namespace erode {

// The devices of a list such as "cuda:0,cuda:1". A plain "cuda" stands for all that are visible.
std::vector<c10::Device> DevicesOf(std::string_view list);

// The machine's memory, or the lowest limit on this process's control group and those above it.
// `root` holds proc/ and sys/.
int64_t HostMemoryBytes(const std::filesystem::path& root = "/");

// What tensors may take of a device's memory.
int64_t CapacityBytes(c10::Device device);

// Gives back the memory that allocators keep for reuse.
void ReleaseCachedMemory(c10::Device device);

// Whether a matrix product comes out exact, with a factor that is copied from the device `source`.
// It does not with TF32, nor where copies between GPUs are corrupted. A device that has failed may
// throw instead.
bool ComputesExactly(c10::Device device, c10::Device source);

}  // namespace erode
