#include "worker/planning/image_estimates.h"

#include <algorithm>

#include "erode/v1/training.pb.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

// A worker with no model, and what its allocator keeps for reuse.
constexpr int64_t kProgramBytes = 256 << 20;
// Inference takes batches of about this many pixels.
constexpr int64_t kBatchPixels = 1 << 18;
constexpr int64_t kValueBytes = sizeof(float);

int64_t WeightBytes(const ImageGraph& graph) {
  return graph.anatomy().CountWeights() * kValueBytes;
}

}  // namespace

RunEstimate EstimateImageRun(const v1::Study& study, const ImageGraph& graph) {
  double per_image = 0;
  int64_t widest = 0;
  for (const ImageGraph::Layer& layer : graph.layers()) {
    const auto weights = static_cast<double>(graph.anatomy().tensors[layer.weight].size());
    per_image += 2 * weights * layer.side * layer.side;
    widest = std::max(widest, layer.features());
  }
  int64_t images = 0;
  for (const v1::PreparedEvaluation& prepared : study.evaluations()) {
    if (prepared.kind() != kClassification.kind) continue;
    images += DetailsOf<v1::PreparedClassification>(prepared).images().labels_size();
  }
  const int64_t size = graph.network().size();
  // A layer's input, output and shortcut, and its own working space.
  const int64_t working =
      6 * widest * kValueBytes * std::max<int64_t>(kBatchPixels / (size * size), 1);
  // The blob, its message and the evaluators' own; and for the weights, the working copy and the
  // form that the kernels read.
  const auto study_bytes = static_cast<int64_t>(3 * study.ByteSizeLong());
  return {kProgramBytes + study_bytes + (5 * WeightBytes(graph)) + working,
          per_image * static_cast<double>(images)};
}

int64_t EstimateImageTrainingBytes(const ImageGraph& graph, int64_t batch_size,
                                   int64_t dataset_bytes) {
  int64_t features = 0;
  for (const ImageGraph::Layer& layer : graph.layers()) features += layer.features();
  // Weights and velocities in use, as a message to save and as its bytes; gradients; the kernels'
  // form. Each layer keeps its output before and after its norm, and has a gradient.
  return kProgramBytes + (2 * dataset_bytes) + (9 * WeightBytes(graph)) +
         (4 * batch_size * features * kValueBytes);
}

}  // namespace erode
