#include "worker/models/image/cpu/normalization.h"

#include <cmath>

#include "worker/models/image/runner_rules.h"

namespace erode::cpu {

Normalization::Normalization(const ImageGraph::Layer& layer, int pitch,
                             std::span<float* const> weights)
    : layer_(layer), channels_(layer.config.channels()), pitch_(pitch), weights_(weights) {
  for (auto* values : {&mean_, &inverse_deviation_, &scale_, &shift_, &slope_, &offset_}) {
    values->resize(pitch);
  }
}

float Normalization::WeightOr(int tensor, int channel, float otherwise) const {
  return tensor == ImageGraph::kNone ? otherwise : weights_[tensor][channel];
}

void Normalization::SetVariance(int channel, double variance) {
  inverse_deviation_[channel] = 1 / std::sqrt(variance + kBatchNormEpsilon);
  scale_[channel] = inverse_deviation_[channel] * weights_[layer_.scale][channel];
}

void Normalization::Start(int64_t images) {
  images_ = images;
  measured_ = false;
  sums_.resize(images * 2 * pitch_);
  for (int c = 0; c < channels_; ++c) {
    mean_[c] = WeightOr(layer_.running_mean, c, 0) - WeightOr(layer_.bias, c, 0);
    shift_[c] = WeightOr(layer_.shift, c, 0);
    scale_[c] = 1;
    if (layer_.scale != ImageGraph::kNone) SetVariance(c, weights_[layer_.running_variance][c]);
  }
}

void Normalization::UseMeasured() {
  measured_ = true;
  const auto move = [](float& running, double toward) {
    running = ((1 - kBatchNormMomentum) * running) + (kBatchNormMomentum * toward);
  };
  for (int c = 0; c < channels_; ++c) {
    double mean = 0;
    for (int64_t image = 0; image < images_; ++image) mean += sums(image)[c];
    mean /= static_cast<double>(images_);
    double squares = 0;
    for (int64_t image = 0; image < images_; ++image) {
      const double deviation = sums(image)[c] - mean;
      squares += sums(image)[pitch_ + c] + (deviation * deviation * layer_.side * layer_.side);
    }
    // The bias moves the mean as far as the values, so it drops out unless it is not finite.
    const float bias = WeightOr(layer_.bias, c, 0);
    mean_[c] = mean + (0 * bias);
    SetVariance(c, squares / CountValues());
    move(weights_[layer_.running_mean][c], mean + bias);
    move(weights_[layer_.running_variance][c], squares / (CountValues() - 1));
  }
}

void Normalization::Differentiate(std::span<float* const> gradients) {
  for (int c = 0; c < channels_; ++c) {
    double sum = 0;
    double products = 0;
    for (int64_t image = 0; image < images_; ++image) {
      sum += sums(image)[c];
      products += sums(image)[pitch_ + c];
    }
    if (layer_.bias != ImageGraph::kNone)
      gradients[layer_.bias][c] = measured_ ? 0 : sum * scale_[c];
    if (layer_.scale == ImageGraph::kNone) continue;
    const double of_scale = products * inverse_deviation_[c];
    gradients[layer_.scale][c] = of_scale;
    gradients[layer_.shift][c] = sum;
    slope_[c] = -of_scale * inverse_deviation_[c] * scale_[c] / CountValues();
    offset_[c] = -sum * scale_[c] / CountValues();
  }
}

}  // namespace erode::cpu
