// Kim's CNN for sentence classification: embeddings, convolutions of several widths side by side,
// the maximum over time, and one dense layer.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "erode/v1/training.pb.h"
#include "worker/models/anatomy.h"
#include "worker/models/text_convolution.h"

namespace erode {

struct TextCnn {
  // The values of each tensor, by its index in the anatomy.
  using Weights = std::span<const float* const>;

  // `model` has its defaults filled in.
  TextCnn(const v1::Model& model, const v1::Vocabulary& vocabulary);

  // The indexes of tensors. A layer's bias follows its weight.
  static constexpr int kEmbedding = 0;
  static int ConvolutionWeight(int convolution) { return 1 + (2 * convolution); }
  int DenseWeight() const { return ConvolutionWeight(convolutions()); }

  int convolutions() const { return static_cast<int>(widths.size()); }

  // Tensors have the names and shapes that PyTorch's Embedding, Conv1d and Linear give them.
  Anatomy Dissect() const;

  TextConvolution Convolution(Weights weights, int index, Peaks& output) const;

  // The dense layer on the peaks of each convolution, as [texts, outputs].
  std::vector<float> Dense(Weights weights, std::span<const Peaks* const> peaks) const;

  int words;
  int embedding_size;
  // Of each width.
  int filters;
  std::vector<int> widths;
  int outputs;
};

// Fills in the sizes that `model` leaves out.
void SetTextCnnDefaults(v1::Model& model);

// config.json and vocab.txt, by name.
std::map<std::string, std::string> DescribeTextCnn(const v1::Model& model,
                                                   const v1::Vocabulary& vocabulary);

}  // namespace erode
