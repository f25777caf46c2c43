#include "worker/models/image/cpu/workspace.h"

#include <algorithm>
#include <bit>

#include <ATen/Parallel.h>

#include "worker/models/denormals.h"
#include "worker/models/memory.h"

namespace erode::cpu {

Buffer BufferPool::Take(int64_t floats) {
  const auto size = std::bit_ceil<uint64_t>(floats);
  std::vector<Buffer>& buffers = buffers_[size];
  if (const auto free = std::ranges::find(buffers, 1, &Buffer::use_count); free != buffers.end()) {
    return *free;
  }
  const auto tensor = std::make_shared<at::Tensor>(AllocateResident(size, at::kFloat));
  return buffers.emplace_back(tensor, tensor->data_ptr<float>());
}

float* ThreadScratch(int64_t floats) {
  // At least a huge page.
  constexpr int64_t kLeastFloats = 1 << 20;
  thread_local BufferPool pool;
  return pool.Take(std::max(floats, kLeastFloats)).get();
}

void InParallel(int64_t first, int64_t last,
                absl::FunctionRef<void(int64_t first, int64_t last)> work) {
  at::parallel_for(first, last, 1, [&](int64_t from, int64_t to) {
    const FlushDenormals flush;
    work(from, to);
  });
}

int CountThreads() { return at::get_num_threads(); }

}  // namespace erode::cpu
