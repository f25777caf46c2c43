// The memory and the threads that the CPU's image runner works with.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <absl/functional/function_ref.h>

namespace erode::cpu {

// Starts on a cache line, and may hold anything.
using Buffer = std::shared_ptr<float>;

// Lends buffers, and takes each back when its last copy is gone. So work that repeats allocates
// nothing, and finds its memory in the caches. Not thread-safe.
class BufferPool {
 public:
  Buffer Take(int64_t floats);

 private:
  // By their size, which is a power of 2. The pages that are never used cost nothing.
  std::map<uint64_t, std::vector<Buffer>> buffers_;
};

// This thread's own memory, which is good until it asks again.
float* ThreadScratch(int64_t floats);

// Shares a range among the threads, with denormals flushed. Within a range that has been shared, it
// uses only the calling thread.
void InParallel(int64_t first, int64_t last,
                absl::FunctionRef<void(int64_t first, int64_t last)> work);

inline void ForEachInParallel(int64_t first, int64_t last, absl::FunctionRef<void(int64_t)> work) {
  InParallel(first, last, [&](int64_t from, int64_t to) {
    for (int64_t index = from; index < to; ++index) work(index);
  });
}

int CountThreads();

}  // namespace erode::cpu
