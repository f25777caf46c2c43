#include "worker/training/adam.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <ATen/Parallel.h>

#include "worker/models/kernel.h"

namespace erode {
namespace {

constexpr double kMeanDecay = 0.9;
constexpr double kSquareDecay = 0.999;
constexpr float kEpsilon = 1e-8F;
// After this many steps with no gradient, momentum is below 2^-24 of what it was.
constexpr size_t kMomentumSteps = 160;

// What is left of the mean and of the root, after 1, 2... such steps.
constexpr auto kLeft = [] {
  constexpr double kRootDecay = 0.999499874937461;
  static_assert(kRootDecay * kRootDecay - kSquareDecay < 1e-15 &&
                kSquareDecay - kRootDecay * kRootDecay < 1e-15);
  std::array<Adam::Factors, kMomentumSteps> left{};
  double mean = 1;
  double root = 1;
  for (Adam::Factors& each : left) {
    each = {static_cast<float>(mean *= kMeanDecay), static_cast<float>(root *= kRootDecay)};
  }
  return left;
}();

// Denormal numbers are slow, and moments this small are lost beside epsilon.
float Flushed(float value) { return std::abs(value) < 1e-30F ? 0 : value; }

struct Values {
  float* __restrict weights;
  float* __restrict mean;
  float* __restrict mean_square;
  int64_t size;
};

ERODE_VECTORIZED void Descend(Values values, const float* __restrict gradient,
                              Adam::Factors factors) {
  constexpr auto kMeanRate = static_cast<float>(1 - kMeanDecay);
  constexpr auto kSquareRate = static_cast<float>(1 - kSquareDecay);
  for (int64_t i = 0; i < values.size; ++i) {
    const float mean = values.mean[i] + (kMeanRate * (gradient[i] - values.mean[i]));
    const float square = (static_cast<float>(kSquareDecay) * values.mean_square[i]) +
                         (kSquareRate * gradient[i] * gradient[i]);
    values.weights[i] -= factors.mean * mean / ((std::sqrt(square) * factors.root) + kEpsilon);
    values.mean[i] = Flushed(mean);
    values.mean_square[i] = Flushed(square);
  }
}

// Takes steps in which the gradient is zero.
ERODE_VECTORIZED void Coast(Values values, std::span<const Adam::Factors> steps) {
  std::array<Adam::Factors, kMomentumSteps> decayed;
  const size_t moving = std::min(steps.size(), kMomentumSteps);
  for (size_t step = 0; step < moving; ++step) {
    decayed[step] = {steps[step].mean * kLeft[step].mean, steps[step].root * kLeft[step].root};
  }
  const auto mean_decay = static_cast<float>(std::pow(kMeanDecay, steps.size()));
  const auto square_decay = static_cast<float>(std::pow(kSquareDecay, steps.size()));
  constexpr int64_t kPiece = 128;
  for (int64_t first = 0; first < values.size; first += kPiece) {
    const int64_t size = std::min(kPiece, values.size - first);
    alignas(64) std::array<float, kPiece> roots{};
    alignas(64) std::array<float, kPiece> distances{};
    for (int64_t i = 0; i < size; ++i) roots[i] = std::sqrt(values.mean_square[first + i]);
    for (const Adam::Factors step : std::span(decayed).first(moving)) {
      for (int64_t i = 0; i < kPiece; ++i) {
        distances[i] += step.mean / ((roots[i] * step.root) + kEpsilon);
      }
    }
    for (int64_t i = first; i < first + size; ++i) {
      values.weights[i] -= values.mean[i] * distances[i - first];
      values.mean[i] = Flushed(values.mean[i] * Flushed(mean_decay));
      values.mean_square[i] = Flushed(values.mean_square[i] * square_decay);
    }
  }
}

std::string_view BytesOf(const AlignedVector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

bool ReadInto(const std::string& bytes, AlignedVector<float>& values) {
  if (bytes.size() != values.size() * sizeof(float)) return false;
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return true;
}

}  // namespace

Adam::Adam(const Anatomy& anatomy, double learning_rate) : learning_rate_(learning_rate) {
  for (const TensorInfo& tensor : anatomy.tensors) {
    const AlignedVector<float> zeros(tensor.size());
    const int64_t rows = tensor.part == Part::kEmbedding ? tensor.shape[0] : 0;
    parameters_.push_back({zeros, zeros, zeros, std::vector<int32_t>(rows), tensor.stride(0)});
  }
}

void Adam::CatchUp(int tensor, int64_t row) {
  Parameter& parameter = parameters_[tensor];
  const auto missed = std::span(recent_).subspan(parameter.taken[row]);
  if (missed.empty()) return;
  const int64_t first = row * parameter.row_size;
  Coast({&parameter.weights[first], &parameter.mean[first], &parameter.mean_square[first],
         parameter.row_size},
        missed);
  parameter.taken[row] = static_cast<int32_t>(recent_.size());
}

void Adam::Settle() {
  for (int tensor = 0; tensor < std::ssize(parameters_); ++tensor) {
    std::vector<int32_t>& taken = parameters_[tensor].taken;
    at::parallel_for(0, std::ssize(taken), 64, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) CatchUp(tensor, row);
    });
    std::ranges::fill(taken, 0);
  }
  recent_.clear();
}

void Adam::Advance() {
  ++steps_;
  recent_.push_back({static_cast<float>(learning_rate_ / (1 - std::pow(kMeanDecay, steps_))),
                     static_cast<float>(1 / std::sqrt(1 - std::pow(kSquareDecay, steps_)))});
}

void Adam::Update(int tensor, int64_t first, std::span<const float> gradient) {
  Parameter& parameter = parameters_[tensor];
  Descend({&parameter.weights[first], &parameter.mean[first], &parameter.mean_square[first],
           std::ssize(gradient)},
          gradient.data(), recent_.back());
  if (!parameter.taken.empty()) ++parameter.taken[first / parameter.row_size];
}

void Adam::Save(v1::TrainingState& state) {
  Settle();
  state.set_steps(steps_);
  state.clear_parameters();
  for (const Parameter& parameter : parameters_) {
    v1::TrainingState::Parameter& saved = *state.add_parameters();
    saved.set_weights(BytesOf(parameter.weights));
    saved.set_mean(BytesOf(parameter.mean));
    saved.set_mean_square(BytesOf(parameter.mean_square));
  }
}

absl::Status Adam::Restore(const v1::TrainingState& state) {
  Settle();
  steps_ = state.steps();
  bool fits = state.parameters_size() == std::ssize(parameters_);
  for (int i = 0; fits && i < state.parameters_size(); ++i) {
    const v1::TrainingState::Parameter& saved = state.parameters(i);
    fits = ReadInto(saved.weights(), parameters_[i].weights) &&
           ReadInto(saved.mean(), parameters_[i].mean) &&
           ReadInto(saved.mean_square(), parameters_[i].mean_square);
  }
  return fits ? absl::OkStatus() : absl::DataLossError("a saved training does not fit its model");
}

}  // namespace erode
