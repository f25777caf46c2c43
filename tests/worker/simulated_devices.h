// Devices that are not the CPU, on any machine. They compute with the CPU's kernels in the host's
// memory. But the engine takes its GPU paths for them, and as on GPUs, an operation throws if its
// tensors lie on different devices.
#pragma once

#include <cstdint>
#include <string_view>

namespace erode {

inline constexpr int kSimulatedDeviceCount = 3;
inline constexpr std::string_view kSimulatedDevices =
    "privateuseone:0,privateuseone:1,privateuseone:2";

// Autograd serves one kind of accelerator in a process. After this it is these, and not GPUs.
void AllowSimulatedAutograd();

// What the tensors on one of them take now.
int64_t SimulatedBytes(int device);

// The most that those on all of them have taken since the last call.
int64_t TakeSimulatedPeakBytes();

}  // namespace erode
