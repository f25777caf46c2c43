#pragma once

namespace erode {

// Whether the processor has 32 vector registers of 512 bits, for kernels that size tiles by them.
inline bool HasWideVectors() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vl") != 0;
#else
  return false;
#endif
}

}  // namespace erode
