#include "worker/training/retraining_pool.h"

#include <algorithm>
#include <numeric>

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>

#include "common/status.h"
#include "worker/models/class_scores.h"
#include "worker/models/image/batch.h"
#include "worker/training/strategies.h"

namespace erode {
namespace {

constexpr int32_t kImagesAtOnce = 128;

std::span<const int32_t> LabelsOf(const v1::EncodedImages& images) {
  return {images.labels().data(), static_cast<size_t>(images.labels_size())};
}

std::span<const uint8_t> PixelsOf(const v1::EncodedImages& images, size_t image) {
  const size_t size = size_t{3} * images.size() * images.size();
  return {reinterpret_cast<const uint8_t*>(images.pixels().data()) + (image * size), size};
}

std::span<const float> RowOf(const at::Tensor& matrix, int64_t row) {
  return {matrix.const_data_ptr<float>() + (row * matrix.size(1)),
          static_cast<size_t>(matrix.size(1))};
}

template <typename T>
double SquaredDistance(std::span<const T> from, std::span<const T> to) {
  return std::inner_product(from.begin(), from.end(), to.begin(), 0.0, std::plus(),
                            [](double a, double b) { return (a - b) * (a - b); });
}

// Calls visit(batch) with all the images in order.
template <typename Visit>
void ForEachBatch(const ImageGraph& graph, const v1::EncodedImages& images, Visit visit) {
  std::vector<int32_t> indexes;
  for (int32_t first = 0; first < images.labels_size(); first += kImagesAtOnce) {
    indexes.resize(std::min(kImagesAtOnce, images.labels_size() - first));
    std::iota(indexes.begin(), indexes.end(), first);
    visit(MakeImageBatch(graph.network(), images, indexes));
  }
}

struct Findings {
  // By class. One that the probe lacks has that of the whole.
  std::vector<double> accuracies;
  // By image.
  std::vector<double> entropies;
};

Findings Measure(const ImageGraph& graph, ImageRunner& runner, const v1::EncodedImages& probe) {
  Findings findings;
  ClassTally whole;
  std::vector<ClassTally> by_class(graph.classes());
  Prediction prediction;
  ForEachBatch(graph, probe, [&](const at::Tensor& batch) {
    const at::Tensor logits = runner.Infer(batch).contiguous();
    for (int64_t row = 0; row < logits.size(0); ++row) {
      const int label = probe.labels(static_cast<int>(whole.count()));
      prediction.Read(RowOf(logits, row));
      whole.Add(prediction, label);
      by_class[label].Add(prediction, label);
      findings.entropies.push_back(prediction.Entropy());
    }
  });
  for (const ClassTally& tally : by_class) {
    findings.accuracies.push_back((tally.count() > 0 ? tally : whole).accuracy());
  }
  return findings;
}

// The layer that the last one reads, averaged over its positions.
at::Tensor FeaturesOf(const ImageGraph& graph, ImageRunner& runner,
                      const v1::EncodedImages& images) {
  std::vector<at::Tensor> batches;
  const LayerTaps taps{{std::max(graph.layers().back().config.input(), 0)},
                       [&](int /*layer*/, const at::Tensor& values) {
                         batches.push_back(values.mean({1, 2}).cpu());
                       }};
  ForEachBatch(graph, images, [&](const at::Tensor& batch) { runner.Infer(batch, &taps); });
  const at::Tensor features = at::cat(batches);
  return features.div(features.square().sum(1, /*keepdim=*/true).sqrt().clamp_min(1e-12));
}

}  // namespace

absl::Status RetrainingPool::Check(const v1::Stage& step, const ImageGraph& graph) const {
  const bool measures = step.retraining() != v1::RETRAINING_RANDOM;
  const bool sound =
      IsSound(pool(), graph.classes()) && step.retrain_size() >= 1 &&
      std::cmp_less_equal(step.retrain_size(), pool().labels_size()) &&
      pool().numbers_size() == pool().labels_size() &&
      (!measures || (IsSound(sets_.probe(), graph.classes()) && !sets_.probe().labels().empty() &&
                     sets_.probe().size() == pool().size()));
  return sound ? absl::OkStatus() : BadInput("the task's pool is malformed");
}

absl::StatusOr<RetrainingPool::Draw> RetrainingPool::Assess(const v1::Stage& step,
                                                            const v1::RetrainSettings& settings,
                                                            const ImageGraph& graph,
                                                            ImageRunner& runner) {
  const std::span<const int32_t> labels = LabelsOf(pool());
  const auto count = static_cast<int>(step.retrain_size());
  if (step.retraining() == v1::RETRAINING_RANDOM) {
    return [=](StreamKey key) { return PickBalanced(labels, count, key); };
  }
  const Findings findings = Measure(graph, runner, sets_.probe());
  if (step.retraining() == v1::RETRAINING_ACCURACY) {
    return [=](StreamKey key) { return PickByAccuracy(labels, findings.accuracies, count, key); };
  }
  std::vector<std::vector<double>> distances;
  for (const int32_t anchor : FindLeastCertain(findings.entropies, settings.anchors())) {
    ERODE_ASSIGN_OR_RETURN(distances.emplace_back(), DistancesFrom(anchor, settings.similarity()));
  }
  return [picks = PickNearest(distances, count)](StreamKey /*key*/) { return picks; };
}

absl::StatusOr<std::vector<double>> RetrainingPool::DistancesFrom(
    int32_t anchor, v1::RetrainSettings::Similarity similarity) {
  const bool pixels = similarity == v1::RetrainSettings::SIMILARITY_PIXELS;
  if (!pixels && !pool_features_.defined()) ERODE_RETURN_IF_ERROR(FindFeatures());
  std::vector<double> distances(pool().labels_size());
  for (int image = 0; image < pool().labels_size(); ++image) {
    distances[image] =
        pixels ? SquaredDistance(PixelsOf(sets_.probe(), anchor), PixelsOf(pool(), image))
               : SquaredDistance(RowOf(probe_features_, anchor), RowOf(pool_features_, image));
  }
  return distances;
}

absl::Status RetrainingPool::FindFeatures() {
  ERODE_ASSIGN_OR_RETURN(const std::unique_ptr<TrainedModel> intact, open_intact_());
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(intact->stored().network()));
  const auto runner = MakeImageRunner(graph, CopyWeights(*intact, device_));
  runner->WeightsChanged();
  probe_features_ = FeaturesOf(graph, *runner, sets_.probe());
  pool_features_ = FeaturesOf(graph, *runner, pool());
  return absl::OkStatus();
}

std::vector<at::Tensor> CopyWeights(const Model& model, at::Device device) {
  std::vector<at::Tensor> weights;
  for (int tensor = 0; tensor < std::ssize(model.anatomy().tensors); ++tensor) {
    const StoredTensor& stored = model.pristine(tensor);
    weights.push_back(at::from_blob(const_cast<std::byte*>(stored.bytes.data()), stored.shape)
                          .to(device, at::kFloat, /*non_blocking=*/false, /*copy=*/true));
  }
  return weights;
}

}  // namespace erode
