#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace erode {

template <typename T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kAlignment)); }
  void deallocate(T* values, size_t /*count*/) { operator delete(values, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

// Starts on a cache line, so that no wide load or store of it straddles two.
template <typename T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

}  // namespace erode
