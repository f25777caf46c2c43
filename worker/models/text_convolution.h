// A convolution over word embeddings, with ReLU and the maximum over time.
//
// A filter's response to a window is a sum of one product for each word and offset. These are
// computed once for each distinct word, into a table, and windows then only add table entries.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/models/text_batch.h"

namespace erode {

// What the filters of one convolution make of a batch. Both are [texts, filters].
struct Peaks {
  std::vector<float> values;
  // The index among the batch's tokens at which the first strongest window starts.
  std::vector<int32_t> starts;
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

// Fills each convolution's output, with `starts` only if asked. A text lies between zero vectors
// without end, so its peaks depend on neither the rest of the batch nor the number of threads. NaN
// wins a maximum.
void FindPeaks(std::span<const TextConvolution> convolutions, const TextBatch& batch,
               bool with_starts);

}  // namespace erode
