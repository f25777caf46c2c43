// The products are not left to a BLAS, whose order of summation may follow the number of threads
// and rows: training would grow that last bit into a different model.
#include "worker/models/text_convolution.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include <ATen/Parallel.h>

#include "worker/models/kernel.h"

namespace erode {
namespace {

// Filters are taken this many at a time, so that their weights and table stay in cache.
constexpr int kStripSize = 16;

constexpr int32_t kMagnitudeBits = 0x7FFFFFFF;

// A value for each filter of a strip.
struct alignas(64) Lanes {
  std::array<float, kStripSize> of;
};

struct Strip {
  const TextConvolution* convolution;
  int first_filter;
};

// A tile of products that fills the registers of one kind of processor.
template <int Size, int Rows, int Columns>
struct Registers {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef float Floats __attribute__((vector_size(Size * 4), may_alias));
  static constexpr int kSize = Size;
  static constexpr int kRows = Rows;
  static constexpr int kColumns = Columns;
};

// Fills columns `first` onward of R::kRows rows of the table, in which a row is `columns` vectors.
// `weights` is [depth, columns].
template <typename R, int Columns>
ERODE_KERNEL void MultiplyRows(const std::array<const float*, R::kRows>& rows,
                               const typename R::Floats* weights, int depth, int first, int columns,
                               typename R::Floats* table) {
  for (; first + Columns <= columns; first += Columns) {
    typename R::Floats sums[R::kRows][Columns] = {};  // NOLINT(modernize-avoid-c-arrays)
    for (int64_t d = 0; d < depth; ++d) {
#pragma GCC unroll 8
      for (int row = 0; row < R::kRows; ++row) {
#pragma GCC unroll 4
        for (int column = 0; column < Columns; ++column) {
          sums[row][column] += rows[row][d] * weights[(d * columns) + first + column];
        }
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < R::kRows; ++row) {
#pragma GCC unroll 4
      for (int column = 0; column < Columns; ++column) {
        table[(row * columns) + first + column] = sums[row][column];
      }
    }
  }
  if constexpr (Columns > 1) {
    MultiplyRows<R, Columns - 1>(rows, weights, depth, first, columns, table);
  }
}

// `table` is [tokens, width], and has room for a last tile that overhangs.
template <typename R>
ERODE_KERNEL void FillTable(const TextConvolution& convolution, const TextBatch& batch,
                            const Lanes* weights, Lanes* table) {
  const int64_t depth = convolution.embedding_size;
  const int64_t words = std::ssize(batch.words);
  std::fill_n(table, convolution.width, Lanes{});
  for (int64_t first = 0; first < words; first += R::kRows) {
    std::array<const float*, R::kRows> rows;
    for (int row = 0; row < R::kRows; ++row) {
      rows[row] = convolution.embedding + (batch.words[std::min(first + row, words - 1)] * depth);
    }
    MultiplyRows<R, R::kColumns>(
        rows, reinterpret_cast<const R::Floats*>(weights), depth, 0,
        convolution.width * kStripSize / R::kSize,
        reinterpret_cast<R::Floats*>(table + ((first + 1) * convolution.width)));
  }
}

// Copies the first `count`, which is nearly always all.
template <typename T, size_t Size>
ERODE_KERNEL void Store(const std::array<T, Size>& values, int count, T* output) {
  if (count == Size) {
    std::memcpy(output, values.data(), sizeof values);
  } else {
    std::copy_n(values.begin(), count, output);
  }
}

// A large batch's table outgrows the nearer caches.
ERODE_KERNEL void Prefetch(const TextBatch& batch, int text, int64_t width, const Lanes* table) {
  for (int32_t at = batch.begin(text); at < batch.end(text); ++at) {
    const Lanes* row = table + (batch.tokens[at] * width);
    for (int64_t offset = 0; offset < width; ++offset) __builtin_prefetch(row + offset);
  }
}

// Pools the R::kSize filters from `lane` on. GCC would take a comparison of vector types apart, so
// those are loops.
template <typename R>
ERODE_KERNEL void PoolTexts(const Strip& strip, int64_t width, int lane, const TextBatch& batch,
                            const Lanes* table) {
  using Values = std::array<float, R::kSize>;
  const TextConvolution& convolution = *strip.convolution;
  const int32_t* tokens = batch.tokens.data();
  const int filter = strip.first_filter + lane;
  const int filters = std::min(R::kSize, convolution.filters - filter);
  if (filters <= 0) return;
  Values bias{};
  std::copy_n(convolution.bias + filter, filters, bias.begin());
  Peaks& peaks = *convolution.output;
  for (int64_t text = 0; text < batch.size(); ++text) {
    if (text + 1 < batch.size()) Prefetch(batch, text + 1, width, table);
    // The first window holds only padding.
    const int32_t first = batch.begin(text) - width;
    alignas(64) Values best{};
    alignas(64) std::array<int32_t, R::kSize> best_start;
    best_start.fill(first);
    // As bits, among which NaN's are the largest.
    alignas(64) std::array<int32_t, R::kSize> magnitudes{};
    for (int32_t start = first + 1, end = batch.end(text); start < end; ++start) {
      typename R::Floats sum = {};
      for (int64_t offset = 0; offset < width; ++offset) {
        const Lanes& entry = table[(tokens[start + offset] * width) + offset];
        sum += *reinterpret_cast<const R::Floats*>(&entry.of[lane]);
      }
      alignas(64) Values sums;
      std::memcpy(sums.data(), &sum, sizeof sum);
#pragma omp simd
      for (int i = 0; i < R::kSize; ++i) {
        // No window waits on a comparison in the one before, and none branches: starts only grow.
        const float higher = std::max(best[i], sums[i]);
        best_start[i] = std::max(best_start[i], start & -static_cast<int32_t>(higher != best[i]));
        best[i] = higher;
        magnitudes[i] = std::max(magnitudes[i], std::bit_cast<int32_t>(sums[i]) & kMagnitudeBits);
      }
    }
#pragma omp simd
    for (int i = 0; i < R::kSize; ++i) {
      const auto largest = std::bit_cast<float>(magnitudes[i]);
      best[i] = std::max((std::isnan(largest) ? largest : best[i]) + bias[i], 0.0F);
    }
    const int64_t at = (text * convolution.filters) + filter;
    Store(best, filters, &peaks.values[at]);
    if (!peaks.starts.empty()) Store(best_start, filters, &peaks.starts[at]);
  }
}

template <typename R>
ERODE_KERNEL void PoolWith(const Strip& strip, const TextBatch& batch, const Lanes* weights,
                           Lanes* table) {
  FillTable<R>(*strip.convolution, batch, weights, table);
  const int width = strip.convolution->width;
  for (int lane = 0; lane < kStripSize; lane += R::kSize) {
    // With the usual widths as constants, windows are summed with no loop.
    if (width == 3) {
      PoolTexts<R>(strip, 3, lane, batch, table);
    } else if (width == 4) {
      PoolTexts<R>(strip, 4, lane, batch, table);
    } else if (width == 5) {
      PoolTexts<R>(strip, 5, lane, batch, table);
    } else {
      PoolTexts<R>(strip, width, lane, batch, table);
    }
  }
}

using Wide = Registers<16, 8, 3>;
using Narrow = Registers<8, 6, 2>;

bool HasWideVectors() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vl") != 0;
#else
  return false;
#endif
}

ERODE_VECTORIZED void PoolStrip(const Strip& strip, const TextBatch& batch, const Lanes* weights,
                                Lanes* table) {
  if (HasWideVectors()) {
    PoolWith<Wide>(strip, batch, weights, table);
  } else {
    PoolWith<Narrow>(strip, batch, weights, table);
  }
}

// As [embedding_size, width].
void PackWeights(const Strip& strip, std::vector<Lanes>& packed) {
  const TextConvolution& convolution = *strip.convolution;
  const int64_t size = int64_t{convolution.embedding_size} * convolution.width;
  const int filters = std::min(kStripSize, convolution.filters - strip.first_filter);
  const float* weights = convolution.weight + (strip.first_filter * size);
  packed.assign(size, Lanes{});
  for (int64_t i = 0; i < size; ++i) {
    for (int lane = 0; lane < filters; ++lane) packed[i].of[lane] = weights[(lane * size) + i];
  }
}

}  // namespace

void FindPeaks(std::span<const TextConvolution> convolutions, const TextBatch& batch,
               bool with_starts) {
  std::vector<Strip> strips;
  for (const TextConvolution& convolution : convolutions) {
    const size_t size = static_cast<size_t>(batch.size()) * convolution.filters;
    convolution.output->values.resize(size);
    convolution.output->starts.resize(with_starts ? size : 0);
    for (int first = 0; first < convolution.filters; first += kStripSize) {
      strips.push_back({&convolution, first});
    }
  }
  // So that each thread gets its share of every width.
  std::ranges::stable_sort(strips, {}, &Strip::first_filter);
  at::parallel_for(0, std::ssize(strips), 1, [&](int64_t first, int64_t last) {
    thread_local std::vector<Lanes> weights;
    thread_local std::vector<Lanes> table;
    for (const Strip& strip : std::span(strips).subspan(first, last - first)) {
      PackWeights(strip, weights);
      const size_t size = (batch.words.size() + 1 + Wide::kRows) * strip.convolution->width;
      if (table.size() < size) table.resize(size);
      PoolStrip(strip, batch, weights.data(), table.data());
    }
  });
}

}  // namespace erode
