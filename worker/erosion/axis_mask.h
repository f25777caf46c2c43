#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "worker/models/anatomy.h"

namespace erode {

// Marks whole rows or columns of a tensor.
class AxisMask {
 public:
  AxisMask(const TensorInfo& tensor, int axis)
      : marks_(tensor.shape[axis]), stride_(tensor.stride(axis)) {}

  // Marks the elements with this index along the axis.
  void Mark(int64_t index) { marks_[index] = 1; }

  // Sets flags[i] where element `begin + i` is marked, for i below `size`.
  void AddTo(int64_t begin, int size, uint32_t* flags) const {
    for (int64_t done = 0, run = 0; done < size; done += run) {
      const int64_t index = (begin + done) / stride_ % std::ssize(marks_);
      if (stride_ == 1) {
        run = std::min(size - done, std::ssize(marks_) - index);
        for (int64_t i = 0; i < run; ++i) flags[done + i] |= marks_[index + i];
      } else {
        run = std::min(size - done, stride_ - ((begin + done) % stride_));
        if (marks_[index] != 0) std::fill_n(flags + done, run, 1);
      }
    }
  }

  // Element i is marked if marks()[i / stride() % marks().size()] is not 0.
  const std::vector<uint32_t>& marks() const { return marks_; }
  int64_t stride() const { return stride_; }

 private:
  std::vector<uint32_t> marks_;
  int64_t stride_;
};

}  // namespace erode
