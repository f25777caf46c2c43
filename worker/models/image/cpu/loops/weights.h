// Carries weights from PyTorch's layout to a Method's terms, and their gradients back. Of a kernel
// whose taps are vectors, `Way` has:
//   static void Spread(const ConvolutionShape&, const Floats* taps, float* terms, int64_t stride);
//   static void Collect(const ConvolutionShape&, const float* terms, int64_t stride, Floats* taps);
#pragma once

#include <algorithm>

#include "worker/models/image/cpu/loops/vectors.h"

namespace erode::cpu::ERODE_ISA {

// The kernels of up to kLanes filters by kLanes input channels.
class WeightBlock {
 public:
  WeightBlock(const ConvolutionShape& shape, int filter, int channel)
      : area_(int64_t{shape.kernel} * shape.kernel),
        filters_(std::clamp(shape.filters - filter, 0, kLanes)),
        channels_(std::clamp(shape.input_channels - channel, 0, kLanes)),
        filter_stride_(shape.input_channels * area_),
        start_((filter * filter_stride_) + (channel * area_)) {}

  int filters() const { return filters_; }
  int channels() const { return channels_; }

  // Of one input channel, with a lane for each filter; or the other way about, after Flip.
  Floats* taps(int row) { return &values_[row * area_]; }

  // What the tensor lacks reads as 0.
  void Read(const float* weights) {
    for (int64_t at = 0; at < channels_ * area_; at += kLanes) {
      const int64_t count = (channels_ * area_) - at;
      const auto load = [&](int filter) {
        if (filter >= filters_) return Floats{};
        const float* from = weights + start_ + (filter * filter_stride_) + at;
        return count >= kLanes ? Load(from) : LoadSome(from, count);
      };
      Transpose(load, [&](int i, Floats column) { values_[at + i] = column; });
    }
  }

  void Flip() {
    for (int tap = 0; tap < area_; ++tap) {
      Transpose([&](int i) { return i < channels_ ? taps(i)[tap] : Floats{}; },
                [&](int i, Floats column) { taps(i)[tap] = column; });
    }
  }

  void Write(float* weights) const {
    for (int64_t at = 0; at < channels_ * area_; at += kLanes) {
      const int64_t count = (channels_ * area_) - at;
      const auto store = [&](int filter, Floats row) {
        if (filter >= filters_) return;
        float* to = weights + start_ + (filter * filter_stride_) + at;
        count >= kLanes ? Store(row, to) : StoreSome(row, count, to);
      };
      Transpose([&](int i) { return i < count ? values_[at + i] : Floats{}; }, store);
    }
  }

 private:
  [[gnu::noinline]] static Floats LoadSome(const float* from, int64_t count) {
    Floats values = {};
    __builtin_memcpy(&values, from, count * sizeof(float));
    return values;
  }

  [[gnu::noinline]] static void StoreSome(Floats values, int64_t count, float* to) {
    __builtin_memcpy(to, &values, count * sizeof(float));
  }

  const int64_t area_;
  const int filters_;
  const int channels_;
  const int64_t filter_stride_;
  const int64_t start_;
  std::array<Floats, size_t{kLanes} * kMaxKernel * kMaxKernel> values_;
};

template <typename Way>
void ReadWeights(const ConvolutionShape& shape, const float* weights, bool transposed, int strip,
                 const Matrices& terms) {
  for (int row = 0; row < (transposed ? shape.filters : shape.input_channels); row += kLanes) {
    for (int column = strip * kStrip; column < (strip + 1) * kStrip; column += kLanes) {
      WeightBlock block(shape, transposed ? row : column, transposed ? column : row);
      block.Read(weights);
      if (transposed) block.Flip();
      float* first = terms.values + (row * terms.row) + ColumnOffset(terms, column);
      for (int i = 0; i < (transposed ? block.filters() : block.channels()); ++i) {
        Way::Spread(shape, block.taps(i), first + (i * terms.row), terms.term);
      }
    }
  }
}

template <typename Way>
void WriteWeightGradient(const ConvolutionShape& shape, const Matrices& terms, int strip,
                         float* gradient) {
  for (int row = 0; row < shape.input_channels; row += kLanes) {
    for (int column = strip * kStrip; column < (strip + 1) * kStrip; column += kLanes) {
      WeightBlock block(shape, column, row);
      const float* first = terms.values + (row * terms.row) + ColumnOffset(terms, column);
      for (int i = 0; i < block.channels(); ++i) {
        Way::Collect(shape, first + (i * terms.row), terms.term, block.taps(i));
      }
      block.Write(gradient);
    }
  }
}

}  // namespace erode::cpu::ERODE_ISA
