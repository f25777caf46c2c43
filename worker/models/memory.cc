#include "worker/models/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/accumulate.h>

namespace erode {
namespace {

// LibTorch's allocator calls posix_memalign, which in glibc cannot reuse a freed block of the same
// size, so the heap grows to several times what is in use. This one aligns blocks of malloc's.
class AligningAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    auto* block = static_cast<unsigned char*>(std::malloc(bytes + kAlignment));
    if (block == nullptr) throw std::bad_alloc();
    const size_t skipped = kAlignment - (reinterpret_cast<uintptr_t>(block) % kAlignment);
    block[skipped - 1] = skipped;
    return {block + skipped, block + skipped, Free, at::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return Free; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static constexpr size_t kAlignment = 64;

  static void Free(void* data) {
    auto* start = static_cast<unsigned char*>(data);
    if (start != nullptr) std::free(start - start[-1]);
  }
};

}  // namespace

void SetUpTensorMemory() {
  static auto* const allocator = new AligningAllocator;
  c10::SetCPUAllocator(allocator);
  // Activations are freed and made again many times a second; keep their pages.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

at::Tensor AllocateResident(at::IntArrayRef shape, const at::TensorOptions& options) {
  if (!options.device().is_cpu()) return at::empty(shape, options);
  const size_t bytes = c10::multiply_integers(shape) * options.dtype().itemsize();
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  return at::from_blob(pages, shape, [bytes](void* start) { munmap(start, bytes); }, options);
}

}  // namespace erode
