#include "worker/erosion/rewrite.h"

#include <array>
#include <cmath>
#include <span>

#include <ATen/Parallel.h>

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

ERODE_VECTORIZED void Land(Buffers& buffers, int size) {
  for (int i = 0; i < size; ++i) {
    const float weight = buffers.weights[i];
    const float moved = weight + buffers.change[i];
    const float edited = buffers.removed[i] != 0 ? 0 : moved;
    buffers.damaged[i] = buffers.in_scope[i] != 0 ? edited : weight;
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

ERODE_VECTORIZED DamageTally Measure(const Buffers& buffers, int size, bool noisy, float mean) {
  uint32_t targeted = 0;
  uint32_t changed = 0;
  uint32_t removed = 0;
  for (int i = 0; i < size; ++i) {
    targeted += buffers.in_scope[i];
    changed += buffers.in_scope[i] & (buffers.damaged[i] != buffers.weights[i] ? 1U : 0U);
    removed += buffers.in_scope[i] & buffers.removed[i];
  }
  DamageTally tally{targeted, changed, targeted, removed};
  if (!noisy) return tally;
  const auto landed_less = [&](int i, float expected) {
    const float off = buffers.damaged[i] - buffers.weights[i] - expected;
    return buffers.in_scope[i] > buffers.removed[i] ? off : 0;
  };
  tally.noised = targeted - removed;
  tally.noise_squares = SumOfSquares(size, [&](int i) { return landed_less(i, mean); });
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
  removable += other.removable;
  removed += other.removed;
  noised += other.noised;
  noise_squares += other.noise_squares;
  error_squares += other.error_squares;
  return *this;
}

DamageTally RewriteTensor(const StoredTensor& pristine, absl::Span<const TensorEdit> edits,
                          const AxisMask* scope, v1::Dtype dtype, std::byte* output) {
  bool removes = false;
  double mean = 0;
  double sigma_unit = 0;
  for (const TensorEdit& edit : edits) {
    removes |= edit.effect == TensorEdit::Effect::kRemoval;
    mean += edit.mean;
    if (edit.effect == TensorEdit::Effect::kNoise && sigma_unit == 0) sigma_unit = edit.sigma_unit;
  }
  auto tally = ReduceChunks<DamageTally>(
      pristine, [&](DamageTally& sum, Buffers& buffers, int64_t begin, int size) {
        std::byte* const place = output + (begin * TraitsOf(dtype).bytes);
        const std::span weights = std::span(buffers.weights).first(size);
        if (edits.empty()) {
          Narrow(dtype, weights, place);
          return;
        }
        if (pristine.dtype != dtype) RoundTo(dtype, weights);
        buffers.change.fill(0);
        buffers.removed.fill(0);
        if (scope != nullptr) {
          buffers.in_scope.fill(0);
          scope->AddTo(begin, size, buffers.in_scope.data());
        }
        for (const TensorEdit& edit : edits) {
          edit.apply(
              {static_cast<uint32_t>(begin), size, buffers.change.data(), buffers.removed.data()});
        }
        Land(buffers, size);
        const std::span damaged = std::span(buffers.damaged).first(size);
        RoundTo(dtype, damaged);
        sum += Measure(buffers, size, sigma_unit != 0, static_cast<float>(mean));
        Narrow(dtype, damaged, place);
      });
  if (!removes) tally.removable = 0;
  if (sigma_unit != 0) {
    tally.noise_squares /= sigma_unit * sigma_unit;
    tally.error_squares /= sigma_unit * sigma_unit;
  }
  return tally;
}

double RootMeanSquare(const StoredTensor& tensor) {
  const auto squares =
      ReduceChunks<double>(tensor, [](double& sum, const Buffers& buffers, int64_t /*begin*/,
                                      int size) { sum += SquaredWeights(buffers, size); });
  return std::sqrt(squares / std::accumulate(tensor.shape.begin(), tensor.shape.end(), 1.0,
                                             std::multiplies<>()));
}

}  // namespace erode
