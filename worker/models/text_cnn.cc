#include "worker/models/text_cnn.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <ATen/Parallel.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "worker/models/class_scores.h"
#include "worker/models/kernel.h"

namespace erode {
namespace {

constexpr int64_t kTextsAtOnce = 256;

// `peaks` and `sums` are [texts, kStripSize].
ERODE_VECTORIZED void AddWeighted(const float* peaks, const float* weights, int64_t texts,
                                  float* __restrict sums) {
  for (int64_t at = 0; at < texts * kStripSize; at += kStripSize) {
#pragma omp simd
    for (int lane = 0; lane < kStripSize; ++lane)
      sums[at + lane] += weights[lane] * peaks[at + lane];
  }
}

}  // namespace

TextCnn::TextCnn(const v1::Model& model, const v1::Vocabulary& vocabulary)
    : words(vocabulary.words_size()),
      embedding_size(model.embedding_size()),
      filters(model.filters()),
      widths(model.widths().begin(), model.widths().end()),
      outputs(OutputsFor(vocabulary.classes_size())) {}

Anatomy TextCnn::Dissect() const {
  Anatomy anatomy{.blocks = convolutions() + 1};
  anatomy.tensors.push_back({"embedding.weight", {words, embedding_size}, -1, Part::kEmbedding});
  const auto add_layer = [&](const std::string& name, const std::vector<int64_t>& shape, int block,
                             Part part, const std::optional<TensorInfo::Neurons>& neurons) {
    anatomy.tensors.push_back({name + ".weight", shape, block, part, false, {}, neurons});
    anatomy.tensors.push_back({name + ".bias", {shape[0]}, block, part, true, {}, neurons});
  };
  for (int block = 0; block < convolutions(); ++block) {
    const std::string name = absl::StrCat("convs.", block);
    add_layer(name, {filters, embedding_size, widths[block]}, block, Part::kConv, {{0, name}});
  }
  add_layer("dense", {outputs, int64_t{filters} * convolutions()}, convolutions(), Part::kDense,
            std::nullopt);
  return anatomy;
}

TextConvolution TextCnn::Convolution(Weights weights, int index, Peaks& output) const {
  return {.embedding = weights[kEmbedding],
          .weight = weights[ConvolutionWeight(index)],
          .bias = weights[ConvolutionWeight(index) + 1],
          .embedding_size = embedding_size,
          .filters = filters,
          .width = widths[index],
          .output = &output};
}

std::vector<float> TextCnn::Dense(Weights weights, std::span<const Peaks* const> peaks) const {
  // Each output's weights, laid out as the peaks of one text.
  const int64_t padded = Peaks::Size(1, filters);
  std::vector<float> rows(outputs * peaks.size() * padded);
  for (int64_t piece = 0; piece < outputs * std::ssize(peaks); ++piece) {
    std::copy_n(weights[DenseWeight()] + (piece * filters), filters, &rows[piece * padded]);
  }
  std::vector<float> results(peaks.front()->texts * outputs);
  at::parallel_for(0, peaks.front()->texts, kTextsAtOnce, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kTextsAtOnce) {
      const int64_t count = std::min(kTextsAtOnce, end - first);
      const float* weight = rows.data();
      for (int output = 0; output < outputs; ++output) {
        alignas(64) std::array<float, kTextsAtOnce * kStripSize> sums{};
        for (const Peaks* each : peaks) {
          for (int filter = 0; filter < filters; filter += kStripSize, weight += kStripSize) {
            AddWeighted(&each->values[each->Index(first, filter)], weight, count, sums.data());
          }
        }
        for (int64_t text = 0; text < count; ++text) {
          const float* lanes = &sums[text * kStripSize];
          results[((first + text) * outputs) + output] =
              std::accumulate(lanes, lanes + kStripSize, weights[DenseWeight() + 1][output]);
        }
      }
    }
  });
  return results;
}

void SetTextCnnDefaults(v1::Model& model) {
  if (!model.has_embedding_size()) model.set_embedding_size(128);
  if (!model.has_filters()) model.set_filters(100);
  if (!model.has_max_words()) model.set_max_words(50'000);
  if (model.widths().empty()) {
    for (const uint32_t width : {3, 4, 5}) model.add_widths(width);
  }
}

std::map<std::string, std::string> DescribeTextCnn(const v1::Model& model,
                                                   const v1::Vocabulary& vocabulary) {
  const TextCnn network(model, vocabulary);
  const nlohmann::ordered_json config = {
      {"architecture", "text_cnn"},
      {"vocab_size", network.words},
      {"embedding_size", network.embedding_size},
      {"filters", network.filters},
      {"widths", network.widths},
      {"outputs", network.outputs},
      {"classes", std::vector(vocabulary.classes().begin(), vocabulary.classes().end())}};
  return {{"config.json", config.dump(2) + "\n"},
          {"vocab.txt", absl::StrJoin(vocabulary.words(), "\n") + "\n"}};
}

}  // namespace erode
