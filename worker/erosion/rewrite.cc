#include "worker/erosion/rewrite.h"

#include <array>
#include <cmath>
#include <span>

#include <ATen/Parallel.h>

#include "worker/erosion/chunk.h"
#include "worker/models/dtype.h"

namespace erode {
namespace {

// Threads take whole stripes, and the stripes' sums are added in order.
constexpr int64_t kStripeSize = 32 * int64_t{kChunkSize};

struct Buffers {
  alignas(64) std::array<float, kChunkSize> weights;
  alignas(64) std::array<float, kChunkSize> damaged;
  alignas(64) std::array<float, kChunkSize> change;
  alignas(64) std::array<uint32_t, kChunkSize> removed;
  alignas(64) std::array<uint32_t, kChunkSize> in_scope;
  // Only for tensors with a focused edit: the weights in any focus, and the mean of their noise.
  alignas(64) std::array<uint32_t, kChunkSize> focused;
  alignas(64) std::array<float, kChunkSize> focus_mean;
  // Only for tensors that decay.
  alignas(64) std::array<float, kChunkSize> left;
  alignas(64) std::array<uint32_t, kChunkSize> decayed;

  // The weights, but for their noise and their removal.
  const float* Noiseless(const Effects& effects) const {
    return effects.decays ? left.data() : weights.data();
  }
};

// Calls visit(sum, buffers, begin, size) for each chunk, with its values in buffers.weights.
template <typename Sum, typename Visit>
Sum ReduceChunks(const StoredTensor& tensor, Visit visit) {
  const v1::Dtype dtype = tensor.dtype.value_or(v1::DTYPE_FP32);
  const size_t bytes = TraitsOf(dtype).bytes;
  const auto total = static_cast<int64_t>(tensor.bytes.size() / bytes);
  std::vector<Sum> sums((total + kStripeSize - 1) / kStripeSize);
  at::parallel_for(0, std::ssize(sums), 1, [&](int64_t first, int64_t last) {
    Buffers buffers;
    buffers.in_scope.fill(1);
    buffers.focused.fill(0);
    buffers.focus_mean.fill(0);
    buffers.decayed.fill(0);
    for (int64_t begin = first * kStripeSize; begin < std::min(last * kStripeSize, total);
         begin += kChunkSize) {
      const auto size = static_cast<int>(std::min<int64_t>(kChunkSize, total - begin));
      Widen(dtype, &tensor.bytes[begin * bytes], std::span(buffers.weights).first(size));
      visit(sums[begin / kStripeSize], buffers, begin, size);
    }
  });
  Sum whole{};
  for (const Sum& sum : sums) whole += sum;
  return whole;
}

ERODE_VECTORIZED void Land(Buffers& buffers, int size, const Effects& effects) {
  const float* const left = buffers.Noiseless(effects);
#pragma omp simd
  for (int i = 0; i < size; ++i) {
    buffers.damaged[i] = Edited(buffers.weights[i], left[i] + buffers.change[i],
                                buffers.removed[i] != 0, buffers.in_scope[i] != 0);
  }
}

// Sums in sixteen lanes, so that the order of additions is the same at any vector width.
template <typename Term>
ERODE_KERNEL double SumOfSquares(int size, Term term) {
  constexpr int kLanes = 16;
  std::array<double, kChunkSize> squares;
  const int padded = (size + kLanes - 1) / kLanes * kLanes;
  for (int i = 0; i < size; ++i) {
    const double value = term(i);
    squares[i] = value * value;
  }
  std::fill(squares.begin() + size, squares.begin() + padded, 0);
  std::array<double, kLanes> lanes{};
  for (int i = 0; i < padded; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += squares[i + lane];
  }
  return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

// Adds the part of a noise that lies in its focus.
ERODE_VECTORIZED void ApplyFocused(const TensorEdit& edit, const AxisMask& focus, Chunk chunk,
                                   Buffers& buffers) {
  std::array<uint32_t, kChunkSize> inside{};
  focus.AddTo(chunk.begin, chunk.size, inside.data());
  std::array<float, kChunkSize> noise{};
  chunk.change = noise.data();
  ApplyToChunk(edit.action, chunk);
  const auto mean = static_cast<float>(edit.mean);
  for (int i = 0; i < kChunkSize; ++i) {
    buffers.change[i] += inside[i] != 0 ? noise[i] : 0;
    buffers.focus_mean[i] += inside[i] != 0 ? mean : 0;
    buffers.focused[i] |= inside[i];
  }
}

void ApplyAll(absl::Span<const TensorEdit> edits, const Effects& effects, const AxisMask* scope,
              int64_t begin, int size, Buffers& buffers) {
  if (scope != nullptr) {
    buffers.in_scope.fill(0);
    scope->AddTo(begin, size, buffers.in_scope.data());
  }
  if (effects.decays) {
    buffers.left = buffers.weights;
    buffers.decayed.fill(0);
  }
  buffers.change.fill(0);
  buffers.removed.fill(0);
  if (effects.focuses) {
    buffers.focused.fill(0);
    buffers.focus_mean.fill(0);
  }
  const Chunk chunk{static_cast<uint32_t>(begin), size,
                    buffers.change.data(),        buffers.removed.data(),
                    buffers.left.data(),          buffers.decayed.data()};
  for (const TensorEdit& edit : edits) {
    if (!edit.mask.has_value()) {
      ApplyToChunk(edit.action, chunk);
    } else if (edit.action.is_noise()) {
      ApplyFocused(edit, *edit.mask, chunk, buffers);
    } else {
      edit.mask->AddTo(begin, size, chunk.removed);
    }
  }
}

ERODE_VECTORIZED DamageTally Measure(const Buffers& buffers, int size, const Effects& effects) {
  const uint32_t everywhere = effects.noise_everywhere ? 1 : 0;
  const auto gets_noise = [&](int i) {
    return buffers.in_scope[i] & ~buffers.removed[i] & (everywhere | buffers.focused[i]);
  };
  uint32_t targeted = 0;
  uint32_t changed = 0;
  uint32_t picked = 0;
  uint32_t noised = 0;
  // With both, the fraction is that of the injury.
  const auto& picks = effects.injures ? buffers.removed : buffers.focused;
  for (int i = 0; i < size; ++i) {
    targeted += buffers.in_scope[i];
    changed += buffers.in_scope[i] & (buffers.damaged[i] != buffers.weights[i] ? 1U : 0U);
    picked += buffers.in_scope[i] & (picks[i] | buffers.decayed[i]);
    noised += gets_noise(i);
  }
  DamageTally tally{.targeted = targeted, .changed = changed, .picked = picked};
  if (effects.sigma_unit == 0) return tally;
  const float* const left = buffers.Noiseless(effects);
  const auto landed_less = [&](int i, float expected) {
    const float off = buffers.damaged[i] - left[i] - expected;
    return gets_noise(i) != 0 ? off : 0;
  };
  const float mean = effects.mean;
  tally.noised = noised;
  tally.noise_squares =
      SumOfSquares(size, [&](int i) { return landed_less(i, mean + buffers.focus_mean[i]); });
  tally.error_squares =
      SumOfSquares(size, [&](int i) { return landed_less(i, buffers.change[i]); });
  return tally;
}

ERODE_VECTORIZED double SquaredWeights(const Buffers& buffers, int size) {
  return SumOfSquares(size, [&](int i) { return buffers.weights[i]; });
}

}  // namespace

DamageTally& DamageTally::operator+=(const DamageTally& other) {
  targeted += other.targeted;
  changed += other.changed;
  pickable += other.pickable;
  picked += other.picked;
  noised += other.noised;
  noise_squares += other.noise_squares;
  error_squares += other.error_squares;
  return *this;
}

Effects EffectsOf(absl::Span<const TensorEdit> edits) {
  Effects effects;
  for (const TensorEdit& edit : edits) {
    effects.injures |= !edit.action.is_noise();
    effects.decays |= edit.action.kind == Action::Kind::kDecay;
    if (!edit.action.is_noise()) continue;
    if (effects.sigma_unit == 0) effects.sigma_unit = edit.sigma_unit;
    effects.focuses |= edit.mask.has_value();
    if (edit.mask.has_value()) continue;
    effects.noise_everywhere = true;
    effects.mean += static_cast<float>(edit.mean);
  }
  return effects;
}

DamageTally Completed(DamageTally sums, const Effects& effects) {
  if (effects.injures || effects.focuses) sums.pickable = sums.targeted;
  if (const double unit = effects.sigma_unit; unit != 0) {
    sums.noise_squares /= unit * unit;
    sums.error_squares /= unit * unit;
  }
  return sums;
}

DamageTally RewriteTensor(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                          const AxisMask* scope, v1::Dtype dtype, std::byte* output) {
  const Effects effects = EffectsOf(edits);
  const auto sums = ReduceChunks<DamageTally>(
      pristine, [&](DamageTally& sum, Buffers& buffers, int64_t begin, int size) {
        std::byte* const place = output + (begin * TraitsOf(dtype).bytes);
        const std::span weights = std::span(buffers.weights).first(size);
        if (edits.empty()) {
          Narrow(dtype, weights, place);
          return;
        }
        if (pristine.dtype != dtype) RoundTo(dtype, weights);
        ApplyAll(edits, effects, scope, begin, size, buffers);
        Land(buffers, size, effects);
        const std::span damaged = std::span(buffers.damaged).first(size);
        RoundTo(dtype, damaged);
        sum += Measure(buffers, size, effects);
        Narrow(dtype, damaged, place);
      });
  return Completed(sums, effects);
}

int64_t FlagInjured(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                    const AxisMask* scope, uint8_t* flags) {
  const Effects effects = EffectsOf(edits);
  return ReduceChunks<int64_t>(
      pristine, [&](int64_t& count, Buffers& buffers, int64_t begin, int size) {
        ApplyAll(edits, effects, scope, begin, size, buffers);
        std::array<uint8_t, kChunkSize> injured;
        for (int i = 0; i < size; ++i) {
          injured[i] = buffers.in_scope[i] & (buffers.removed[i] | buffers.decayed[i]);
        }
        count += std::accumulate(injured.begin(), injured.begin() + size, 0);
        std::copy_n(injured.begin(), size, flags + begin);
      });
}

double RootMeanSquare(const StoredTensor& tensor) {
  const auto squares =
      ReduceChunks<double>(tensor, [](double& sum, const Buffers& buffers, int64_t /*begin*/,
                                      int size) { sum += SquaredWeights(buffers, size); });
  return std::sqrt(squares / std::accumulate(tensor.shape.begin(), tensor.shape.end(), 1.0,
                                             std::multiplies<>()));
}

}  // namespace erode
