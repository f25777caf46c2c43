// Random image models, for the engine's tests and its benchmark. Each is the same on every machine.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/image/graph.h"
#include "worker/models/trained_model.h"

namespace erode {

// Five layers, with batch norm, both poolings and a shortcut.
inline constexpr std::string_view kTinyResNet = R"(size: 12
  layers { name: "stem" norm: "n0" input: -1 channels: 6 kernel: 5 stride: 1 padding: 2 relu: true
           pooling: POOLING_MAX_3 }
  layers { name: "a" norm: "n1" input: 0 channels: 9 kernel: 3 stride: 1 padding: 1 relu: true }
  layers { name: "b" norm: "n2" input: 1 channels: 6 kernel: 3 stride: 1 padding: 1 relu: true
           shortcut: 0 pooling: POOLING_MAX_2 }
  layers { name: "hidden" input: 2 channels: 8 kernel: 2 stride: 1 dense: true bias: true }
  layers { name: "last" input: 3 channels: 4 kernel: 1 stride: 1 dense: true bias: true })";

// From the size and the layers of an ImageNetwork, in protobuf's text format.
ImageGraph ImageGraphOf(std::string_view text);

// A few small layers of every kind, with odd sizes, shortcuts and outputs that nothing reads.
ImageGraph RandomImageGraph(uint32_t seed);

// They keep the activations near 1.
std::vector<at::Tensor> RandomWeights(const ImageGraph& graph);

std::unique_ptr<TrainedModel> RandomImageModel(const ImageGraph& graph);

struct LabelledBatch {
  at::Tensor images;
  std::vector<int32_t> labels;
};

LabelledBatch RandomBatch(const ImageGraph& graph, int count, uint32_t seed = 0);

v1::EncodedImages RandomImages(const ImageGraph& graph, int count);

// Copies, on another device or of another type.
std::vector<at::Tensor> CopiesOf(const std::vector<at::Tensor>& tensors,
                                 const at::TensorOptions& options = {});

}  // namespace erode
