#include "worker/pipelines/image_subject.h"

#include <algorithm>
#include <numeric>

#include "common/status.h"
#include "worker/models/devices.h"
#include "worker/models/image/batch.h"

namespace erode {
namespace {

constexpr int64_t kMaxBatchImages = 256;
// Of a batch's largest layer.
constexpr int64_t kMaxBatchValues = int64_t{1} << 23;

int64_t BatchSize(const ImageGraph& graph) {
  int64_t features = 1;
  for (const ImageGraph::Layer& layer : graph.layers()) {
    features = std::max(features, layer.features());
  }
  return std::clamp<int64_t>(kMaxBatchValues / features, 1, kMaxBatchImages);
}

int64_t BytesOf(const Midway& batch) {
  int64_t bytes = 0;
  for (const auto& [layer, maps] : batch.maps) bytes += static_cast<int64_t>(maps.nbytes());
  return bytes;
}

}  // namespace

ImageSubject::ImageSubject(const TrainedModel& model, const EngineOptions& options,
                           EngineProgress& progress)
    : Subject(model, v1::DTYPE_FP32, {.device = DevicesOf(options.device).front().str()}, progress),
      graph_(ImageGraph::Build(model.stored().network()).value()),
      budget_bytes_(options.cache_bytes),
      runner_(MakeImageRunner(graph_, weights())) {}

absl::StatusOr<std::vector<float>> ImageSubject::Classify(const v1::EncodedImages& images) {
  std::vector<float> logits;
  ERODE_RETURN_IF_ERROR(ForEachBatch(images, [&](std::span<const int32_t> indexes) {
    const at::Tensor batch = runner_->Finish(SkipIntactLayers(images, indexes), nullptr);
    const auto* values = batch.const_data_ptr<float>();
    logits.insert(logits.end(), values, values + batch.numel());
  }));
  return logits;
}

absl::Status ImageSubject::Record(const v1::EncodedImages& images, const LayerTaps& taps) {
  return ForEachBatch(images, [&](std::span<const int32_t> indexes) {
    runner_->Infer(MakeImageBatch(graph_.network(), images, indexes), &taps);
  });
}

void ImageSubject::ForgetActivations() {
  intact_.clear();
  progress().cache_bytes = 0;
}

Midway ImageSubject::SkipIntactLayers(const v1::EncodedImages& images,
                                      std::span<const int32_t> indexes) {
  const auto damaged = std::ranges::find(pristine(), false);
  const int intact_layers = damaged == pristine().end()
                                ? graph_.anatomy().blocks
                                : graph_.anatomy().tensors[damaged - pristine().begin()].block;
  Midway& kept = intact_[{&images, indexes.front(), indexes.size()}];
  Midway batch = kept.layer > 0 && kept.layer <= intact_layers
                     ? kept
                     : AtStart(MakeImageBatch(graph_.network(), images, indexes));
  // No later run would read what the intact one kept.
  if (batch.layer == intact_layers || damaged == pristine().end()) return batch;
  batch = runner_->Advance(batch, intact_layers);
  if (const int64_t bytes = progress().cache_bytes + BytesOf(batch) - BytesOf(kept);
      bytes <= budget_bytes_) {
    progress().cache_bytes = bytes;
    kept = batch;
  }
  return batch;
}

absl::Status ImageSubject::ForEachBatch(const v1::EncodedImages& images, BatchVisitor visit) {
  const int64_t size = redraws() ? 1 : BatchSize(graph_);
  std::vector<int32_t> indexes;
  for (int64_t first = 0; first < images.labels_size(); first += size) {
    if (progress().abandon) return absl::CancelledError("the run was abandoned");
    if (redraws()) Redraw(first);
    indexes.resize(std::min(size, images.labels_size() - first));
    std::iota(indexes.begin(), indexes.end(), first);
    visit(indexes);
  }
  return absl::OkStatus();
}

}  // namespace erode
