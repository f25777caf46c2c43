// The products are not left to a BLAS, whose order of summation may follow the number of threads
// and rows: training would grow that last bit into a different model.
#include "worker/models/text_convolution.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include <ATen/Parallel.h>

#include "worker/models/kernel.h"
#include "worker/models/wide_vectors.h"

namespace erode {
namespace {

constexpr int32_t kMagnitudeBits = 0x7FFFFFFF;
// The words whose table rows are computed together.
constexpr int kTileWords = 8;

// A value for each filter of a strip.
struct alignas(64) Lanes {
  std::array<float, kStripSize> of;
};

struct Strip {
  const TextConvolution* convolution;
  int first_filter;
};

// What one thread works on.
struct Job {
  Strip strip;
  const TextBatch& batch;
  // [tiles, embedding_size, kTileWords]
  const float* embeddings;
  // [embedding_size, width]
  const Lanes* weights;
  // [1 + tiles * kTileWords, width], by token.
  Lanes* table;
};

// A block of products that fills the registers of one kind of processor.
template <int Size, int Rows>
struct Registers {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef float Floats __attribute__((vector_size(Size * 4), may_alias));
  static constexpr int kSize = Size;
  static constexpr int kRows = Rows;
};

// Fills `Columns` vectors of R::kRows rows of the table. There and in `weights`, a row is `stride`
// vectors.
template <typename R, int Columns>
ERODE_KERNEL void Multiply(const float* embeddings, const typename R::Floats* weights,
                           int64_t depth, int64_t stride, typename R::Floats* table) {
  typename R::Floats sums[R::kRows][Columns] = {};  // NOLINT(modernize-avoid-c-arrays)
  for (int64_t d = 0; d < depth; ++d, embeddings += kTileWords, weights += stride) {
#pragma GCC unroll 8
    for (int row = 0; row < R::kRows; ++row) {
#pragma GCC unroll 3
      for (int column = 0; column < Columns; ++column) {
        sums[row][column] += embeddings[row] * weights[column];
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < R::kRows; ++row) {
#pragma GCC unroll 3
    for (int column = 0; column < Columns; ++column)
      table[(row * stride) + column] = sums[row][column];
  }
}

template <typename R>
ERODE_KERNEL void FillTable(const Job& job) {
  const int64_t depth = job.strip.convolution->embedding_size;
  const int64_t width = job.strip.convolution->width;
  const int64_t columns = width * kStripSize / R::kSize;
  const auto* weights = reinterpret_cast<const R::Floats*>(job.weights);
  std::fill_n(job.table, width, Lanes{});
  for (int64_t word = 0; word < std::ssize(job.batch.words); word += R::kRows) {
    const float* rows = job.embeddings + ((word - word % kTileWords) * depth) + (word % kTileWords);
    auto* table = reinterpret_cast<R::Floats*>(job.table + ((word + 1) * width));
    for (int64_t done = 0; done < columns;) {
      if (const int64_t left = columns - done; left == 1) {
        Multiply<R, 1>(rows, weights + done, depth, columns, table + done);
        done += 1;
      } else if (left == 2 || left == 4) {
        Multiply<R, 2>(rows, weights + done, depth, columns, table + done);
        done += 2;
      } else {
        Multiply<R, 3>(rows, weights + done, depth, columns, table + done);
        done += 3;
      }
    }
  }
}

// The strongest window so far, for each of `Size` filters. GCC would take a comparison of vector
// types apart, so these are loops.
template <int Size, bool WithStarts>
struct alignas(64) Strongest {
  // No window waits on a comparison in the one before, and none branches: starts only grow.
  ERODE_KERNEL void Take(const std::array<float, Size>& sums, int32_t start) {
#pragma omp simd
    for (int i = 0; i < Size; ++i) {
      const float higher = std::max(values[i], sums[i]);
      if constexpr (WithStarts) {
        starts[i] = std::max(starts[i], start & -static_cast<int32_t>(higher != values[i]));
      }
      values[i] = higher;
      magnitudes[i] = std::max(magnitudes[i], std::bit_cast<int32_t>(sums[i]) & kMagnitudeBits);
    }
  }

  ERODE_KERNEL void Activate(const std::array<float, Size>& bias) {
#pragma omp simd
    for (int i = 0; i < Size; ++i) {
      const auto largest = std::bit_cast<float>(magnitudes[i]);
      values[i] = std::max((std::isnan(largest) ? largest : values[i]) + bias[i], 0.0F);
    }
  }

  // At first, of a window that holds only padding.
  std::array<float, Size> values{};
  std::array<int32_t, Size> starts{};
  // As bits, among which NaN's are the largest.
  std::array<int32_t, Size> magnitudes{};
};

// Pools the R::kSize filters from `lane` on.
template <typename R, bool WithStarts>
ERODE_KERNEL void PoolTexts(const Job& job, int64_t width, int lane) {
  const TextConvolution& convolution = *job.strip.convolution;
  const TextBatch& batch = job.batch;
  const int32_t* tokens = batch.tokens.data();
  const Lanes* table = job.table;
  const int filter = job.strip.first_filter + lane;
  std::array<float, R::kSize> bias{};
  for (int i = 0; i < std::min(R::kSize, convolution.filters - filter); ++i) {
    bias[i] = convolution.bias[filter + i];
  }
  Peaks& peaks = *convolution.output;
  for (int text = 0; text < batch.size(); ++text) {
    Strongest<R::kSize, WithStarts> strongest;
    const int64_t end = batch.end(text);
    // A large batch's table outgrows the nearer caches, so the next text's rows are asked for now.
    const int32_t* ahead = tokens + (batch.end(std::min(text + 1, batch.size() - 1)) - end);
    for (int64_t start = batch.begin(text) - width + 1; start < end; ++start) {
      typename R::Floats sum = {};
      for (int64_t offset = 0; offset < width; ++offset) {
        if constexpr (!WithStarts) __builtin_prefetch(&table[(ahead[start] * width) + offset]);
        const Lanes& entry = table[(tokens[start + offset] * width) + offset];
        sum += *reinterpret_cast<const R::Floats*>(&entry.of[lane]);
      }
      alignas(64) std::array<float, R::kSize> sums;
      std::memcpy(sums.data(), &sum, sizeof sum);
      strongest.Take(sums, static_cast<int32_t>(start));
    }
    strongest.Activate(bias);
    const int64_t at = peaks.Index(text, filter);
    std::memcpy(&peaks.values[at], &strongest.values, sizeof strongest.values);
    if constexpr (WithStarts)
      std::memcpy(&peaks.starts[at], &strongest.starts, sizeof strongest.starts);
  }
}

template <typename R, bool WithStarts>
ERODE_KERNEL void PoolLanes(const Job& job) {
  const int width = job.strip.convolution->width;
  for (int lane = 0; lane < kStripSize; lane += R::kSize) {
    // With the usual widths as constants, windows are summed with no loop.
    if (width == 3) {
      PoolTexts<R, WithStarts>(job, 3, lane);
    } else if (width == 4) {
      PoolTexts<R, WithStarts>(job, 4, lane);
    } else if (width == 5) {
      PoolTexts<R, WithStarts>(job, 5, lane);
    } else {
      PoolTexts<R, WithStarts>(job, width, lane);
    }
  }
}

template <typename R>
ERODE_KERNEL void PoolWith(const Job& job) {
  FillTable<R>(job);
  if (job.strip.convolution->output->starts.empty()) {
    PoolLanes<R, false>(job);
  } else {
    PoolLanes<R, true>(job);
  }
}

ERODE_VECTORIZED void PoolStrip(const Job& job) {
  if (HasWideVectors()) {
    PoolWith<Registers<16, kTileWords>>(job);
  } else {
    PoolWith<Registers<8, kTileWords / 2>>(job);
  }
}

// The last word fills the last tile.
void PackEmbeddings(const TextConvolution& convolution, const std::vector<int32_t>& words,
                    std::vector<float>& packed) {
  const int64_t depth = convolution.embedding_size;
  const int64_t tiles = (std::ssize(words) + kTileWords - 1) / kTileWords;
  packed.resize(std::max<size_t>(packed.size(), tiles * kTileWords * depth));
  at::parallel_for(0, tiles, 8, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) {
      std::array<const float*, kTileWords> rows;
      for (size_t word = tile * kTileWords; const float*& row : rows) {
        row = convolution.embedding + (words[std::min(word++, words.size() - 1)] * depth);
      }
      float* next = &packed[tile * kTileWords * depth];
      for (int64_t d = 0; d < depth; ++d) {
        for (const float* row : rows) *next++ = row[d];
      }
    }
  });
}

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
  if (convolutions.empty()) return;
  thread_local std::vector<float> packed;
  PackEmbeddings(convolutions.front(), batch.words, packed);
  const float* embeddings = packed.data();
  std::vector<Strip> strips;
  for (const TextConvolution& convolution : convolutions) {
    const int64_t size = Peaks::Size(batch.size(), convolution.filters);
    convolution.output->texts = batch.size();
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
      const size_t size = (batch.words.size() + 1 + kTileWords) * strip.convolution->width;
      if (table.size() < size) table.resize(size);
      PoolStrip({strip, batch, embeddings, weights.data(), table.data()});
    }
  });
}

}  // namespace erode
