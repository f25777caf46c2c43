#include "worker/models/image/cpu/kernels.h"

#include <vector>

namespace erode::cpu {

// loops/table.cc defines each of these.
namespace avx512 {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace baseline {
extern const Kernels kKernels;
}

std::span<const Kernels* const> SupportedKernels() {
  static const std::vector<const Kernels*> supported = [] {
    std::vector<const Kernels*> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) found.push_back(&avx512::kKernels);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back(&avx2::kKernels);
    }
#endif
    found.push_back(&baseline::kKernels);
    return found;
  }();
  return supported;
}

}  // namespace erode::cpu
