#include "worker/models/slot_attention.h"

#include <algorithm>
#include <cmath>

#include <ATen/Parallel.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "worker/models/kernel.h"

namespace erode {
namespace {

struct HeadShape {
  int64_t heads;
  int64_t key_value_heads;
  int64_t size;
};

ERODE_KERNEL float Dot(const float* first, const float* second, int64_t size) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < size; ++i) sum += first[i] * second[i];
  return sum;
}

void Softmax(std::span<float> scores) {
  const float top = std::ranges::max(scores);
  float total = 0;
  for (float& score : scores) {
    // Weights that would be subnormal are slow to multiply, and count for nothing.
    score = score - top < -60 ? 0 : std::exp(score - top);
    total += score;
  }
  for (float& score : scores) score /= total;
}

// One row. Slots are the outer loop, so that memory is read in long runs.
ERODE_VECTORIZED void AttendRow(const float* query, const float* keys, const float* values,
                                std::span<const int32_t> path, HeadShape shape, float scale,
                                float* __restrict output) {
  const int64_t size = shape.size;
  const int64_t group = shape.heads / shape.key_value_heads;
  const int64_t length = std::ssize(path);
  std::vector<float> weights(shape.heads * length);
  for (int64_t at = 0; at < length; ++at) {
    const float* key = keys + (path[at] * shape.key_value_heads * size);
    for (int64_t head = 0; head < shape.heads; key += size) {
      for (const int64_t end = head + group; head < end; ++head) {
        weights[(head * length) + at] = Dot(query + (head * size), key, size) * scale;
      }
    }
  }
  for (int64_t head = 0; head < shape.heads; ++head) {
    Softmax(std::span(weights).subspan(head * length, length));
  }
  std::fill_n(output, shape.heads * size, 0);
  for (int64_t at = 0; at < length; ++at) {
    const float* value = values + (path[at] * shape.key_value_heads * size);
    for (int64_t head = 0; head < shape.heads; value += size) {
      for (const int64_t end = head + group; head < end; ++head) {
        const float weight = weights[(head * length) + at];
        for (int64_t i = 0; i < size; ++i) output[(head * size) + i] += weight * value[i];
      }
    }
  }
}

}  // namespace

SlotAttention::SlotAttention(std::vector<std::span<const int32_t>> paths, bool in_place)
    : paths_(std::move(paths)) {
  if (in_place) return;
  size_t length = 0;
  for (const auto& path : paths_) length = std::max(length, path.size());
  std::vector<int32_t> slots;
  std::vector<uint8_t> counts;
  for (const auto& path : paths_) {
    slots.insert(slots.end(), path.begin(), path.end());
    counts.resize(slots.size(), 1);
    // A mask does not stop NaN, so the padding is a slot that the row sees in any case.
    slots.resize(slots.size() + length - path.size(), path.front());
    counts.resize(slots.size(), 0);
  }
  slots_ = Roaming(slots);
  mask_ = Roaming(ToTensor(counts, at::kCPU, at::kBool).view({std::ssize(paths_), 1, 1, -1}));
}

at::Tensor SlotAttention::Attend(const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, double scale) const {
  const int64_t rows = queries.size(0);
  const HeadShape shape{queries.size(1), keys.size(1), keys.size(2)};
  if (slots_.defined()) {
    const auto gather = [&](const at::Tensor& all) {
      return all.index_select(0, slots_.Beside(all)).unflatten(0, {rows, -1}).transpose(1, 2);
    };
    // The queries that share a key stand in for positions.
    return at::scaled_dot_product_attention(queries.unflatten(1, {shape.key_value_heads, -1}),
                                            gather(keys), gather(values), mask_.Beside(queries),
                                            /*dropout_p=*/0,
                                            /*is_causal=*/false, scale)
        .flatten(1);
  }
  const at::Tensor packed = queries.contiguous();
  const int64_t width = shape.heads * shape.size;
  at::Tensor output = packed.new_empty({rows, width});
  auto* const out = output.mutable_data_ptr<float>();
  at::parallel_for(0, rows, 1, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      AttendRow(packed.const_data_ptr<float>() + (row * width), keys.const_data_ptr<float>(),
                values.const_data_ptr<float>(), paths_[row], shape, static_cast<float>(scale),
                out + (row * width));
    }
  });
  return output;
}

}  // namespace erode
