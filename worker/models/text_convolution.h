// A convolution over word embeddings, with ReLU and the maximum over time.
//
// A filter's response to a window is a sum of one product for each word and offset. These are
// computed once for each distinct word, into a table, and windows then only add table entries.
#pragma once

#include <cstdint>
#include <span>

#include "worker/models/aligned_vector.h"
#include "worker/models/text_batch.h"

namespace erode {

// Filters are taken this many at a time, so that their weights and table stay in cache.
inline constexpr int kStripSize = 16;

// What the filters of one convolution make of a batch, as [strips, texts, kStripSize]. Filters with
// no weights fill the last strip.
struct Peaks {
  static int64_t Size(int64_t texts, int64_t filters) {
    return texts * ((filters + kStripSize - 1) / kStripSize * kStripSize);
  }

  int64_t Index(int64_t text, int64_t filter) const {
    return (((filter / kStripSize * texts) + text) * kStripSize) + (filter % kStripSize);
  }

  int64_t texts = 0;
  AlignedVector<float> values;
  // The index among the batch's tokens at which the first strongest window starts, or that of
  // another window which holds only padding.
  AlignedVector<int32_t> starts;
};

struct TextConvolution {
  // [words, embedding_size]
  const float* embedding;
  // [filters, embedding_size, width]
  const float* weight;
  const float* bias;
  int embedding_size;
  int filters;
  int width;
  Peaks* output;
};

// Fills the output of each convolution of one embedding, with `starts` only if asked. A text lies
// between zero vectors without end, so its peaks depend on neither the rest of the batch nor the
// number of threads. NaN wins a maximum.
void FindPeaks(std::span<const TextConvolution> convolutions, const TextBatch& batch,
               bool with_starts);

}  // namespace erode
