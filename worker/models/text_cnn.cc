#include "worker/models/text_cnn.h"

#include <numeric>

#include <ATen/Parallel.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "worker/models/class_scores.h"

namespace erode {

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
  const int64_t texts = std::ssize(peaks.front()->values) / filters;
  std::vector<float> results(texts * outputs);
  at::parallel_for(0, texts, 256, [&](int64_t first, int64_t last) {
    for (int64_t text = first; text < last; ++text) {
      const float* weight = weights[DenseWeight()];
      for (int output = 0; output < outputs; ++output) {
        float sum = weights[DenseWeight() + 1][output];
        for (const Peaks* each : peaks) {
          sum = std::transform_reduce(weight, weight + filters, &each->values[text * filters], sum);
          weight += filters;
        }
        results[(text * outputs) + output] = sum;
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
