#include "worker/planning/image_estimates.h"

#include <algorithm>

#include "erode/v1/training.pb.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

// A worker with no model, and what its allocator keeps for reuse.
constexpr int64_t kProgramBytes = 256 << 20;
// The CPU's kernels keep up to this much of the weights in their own form, and round channels up.
constexpr int64_t kPackedBytes = 256 << 20;
constexpr int64_t kChannelsAtOnce = 16;
// Inference takes up to this many images at once, and so many values in a layer.
constexpr int64_t kBatchImages = 256;
constexpr int64_t kBatchValues = 1 << 23;
constexpr int64_t kValueBytes = sizeof(float);

int64_t WeightBytes(const ImageGraph& graph) {
  return graph.anatomy().CountWeights() * kValueBytes;
}

// The values that one image takes in a layer.
int64_t Room(const ImageGraph::Layer& layer) {
  const int64_t groups = (layer.config.channels() + kChannelsAtOnce - 1) / kChannelsAtOnce;
  return groups * kChannelsAtOnce * layer.side * layer.side;
}

// A filter of 3 by 3 becomes one of 6 by 6.
int64_t PackedBytes(const ImageGraph& graph) {
  return std::min(4 * WeightBytes(graph), kPackedBytes);
}

}  // namespace

RunEstimate EstimateImageRun(const v1::Study& study, const ImageGraph& graph, bool spares_layers) {
  double per_image = 0;
  int64_t widest = 0;
  for (const ImageGraph::Layer& layer : graph.layers()) {
    const auto weights = static_cast<double>(graph.anatomy().tensors[layer.weight].size());
    per_image += 2 * weights * layer.side * layer.side;
    widest = std::max(widest, Room(layer));
  }
  int64_t images = 0;
  RunEstimate analysis;
  for (const v1::PreparedEvaluation& prepared : study.evaluations()) {
    if (prepared.kind() == kGeometry.kind) {
      const auto details = DetailsOf<v1::PreparedGeometry>(prepared);
      const RunEstimate own = EstimateGeometry(details);
      analysis = {std::max(analysis.memory_bytes, own.memory_bytes),
                  analysis.operations + own.operations};
      images += details.images().labels_size();
    }
    if (prepared.kind() != kClassification.kind) continue;
    images += DetailsOf<v1::PreparedClassification>(prepared).images().labels_size();
  }
  // A layer's input, output and shortcut, and its own working space.
  const int64_t working = 6 * kValueBytes * std::clamp(kBatchValues, widest, kBatchImages * widest);
  // Each is a blob, the message that is read from it, and a working copy.
  const int64_t copies = 3 * (static_cast<int64_t>(study.ByteSizeLong()) + WeightBytes(graph));
  const int64_t cached =
      spares_layers ? std::min(images * widest * kValueBytes, EngineOptions().cache_bytes) : 0;
  return {kProgramBytes + copies + PackedBytes(graph) + cached + working + analysis.memory_bytes,
          (per_image * static_cast<double>(images)) + analysis.operations};
}

int64_t EstimateImageTrainingBytes(const ImageGraph& graph, int64_t batch_size,
                                   int64_t dataset_bytes) {
  int64_t values = 0;
  for (const ImageGraph::Layer& layer : graph.layers()) values += Room(layer);
  // Weights and velocities in use, as a message to save and as its bytes, then gradients and the
  // kernels' working space. Each layer keeps its output before and after its norm, and has a
  // gradient.
  return kProgramBytes + (2 * dataset_bytes) + (9 * WeightBytes(graph)) + PackedBytes(graph) +
         (4 * batch_size * values * kValueBytes);
}

}  // namespace erode
