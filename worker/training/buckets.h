#pragma once

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace erode {

// Values grouped by small whole keys, with a stable counting sort.
template <typename T>
class Buckets {
 public:
  // `list(add)` calls add(key, value) for each value, with keys below `keys`. It is called twice.
  template <typename List>
  void Fill(size_t keys, List list) {
    bounds_.assign(keys + 2, 0);
    list([&](size_t key, const T& /*value*/) { ++bounds_[key + 2]; });
    std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
    values_.resize(bounds_.back());
    list([&](size_t key, const T& value) { values_[bounds_[key + 1]++] = value; });
  }

  std::span<const T> operator[](size_t key) const {
    return std::span(values_).subspan(bounds_[key], bounds_[key + 1] - bounds_[key]);
  }

 private:
  std::vector<size_t> bounds_;
  std::vector<T> values_;
};

}  // namespace erode
