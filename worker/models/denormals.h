#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace erode {

// While it lives, this thread's arithmetic takes denormal numbers for zero. Some processors need a
// hundred times longer for them.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
#ifdef __x86_64__
  FlushDenormals() { _mm_setcsr(saved_ | kFlushResults | kFlushOperands); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResults = 0x8000;
  static constexpr unsigned kFlushOperands = 0x40;

  const unsigned saved_ = _mm_getcsr();
#else
  FlushDenormals() {}
#endif
};

}  // namespace erode
