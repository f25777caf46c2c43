// Random image models, for the engine's tests and its benchmark. Each is the same on every machine.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/image/graph.h"
#include "worker/models/trained_model.h"

namespace erode {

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
