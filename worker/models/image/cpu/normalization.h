#pragma once

#include <cstdint>
#include <span>

#include "worker/models/aligned_vector.h"
#include "worker/models/image/cpu/kernels.h"
#include "worker/models/image/graph.h"

namespace erode::cpu {

// A layer's bias and batch norm, either of which it may lack, as one Affine.
class Normalization {
 public:
  // `weights` are indexed as in the anatomy. They and `layer` must outlive it.
  Normalization(const ImageGraph::Layer& layer, int pitch, std::span<float* const> weights);

  // Starts a batch, with the running statistics.
  void Start(int64_t images);

  // The [2, pitch] that Kernels::measure and then Kernels::gate fill for this image.
  float* sums(int64_t image) { return &sums_[image * 2 * pitch_]; }

  // Once all images are measured: takes up their statistics, and moves the running ones.
  void UseMeasured();

  // Once all are gated: writes the gradients of the bias, the scale and the shift.
  void Differentiate(std::span<float* const> gradients);

  Affine affine() const { return {mean_.data(), scale_.data(), shift_.data()}; }

  // After UseMeasured and Differentiate: the part of the gradient that flows through the
  // statistics.
  Affine correction() const { return {mean_.data(), slope_.data(), offset_.data()}; }

 private:
  // A weight of this channel, or `otherwise` if the layer lacks the tensor.
  float WeightOr(int tensor, int channel, float otherwise) const;
  void SetVariance(int channel, double variance);
  // Of one channel, in the whole batch.
  double CountValues() const { return static_cast<double>(images_) * layer_.side * layer_.side; }

  const ImageGraph::Layer& layer_;
  const int channels_;
  const int64_t pitch_;
  const std::span<float* const> weights_;
  int64_t images_ = 0;
  bool measured_ = false;
  AlignedVector<float> mean_, inverse_deviation_, scale_, shift_, slope_, offset_;
  AlignedVector<float> sums_;
};

}  // namespace erode::cpu
