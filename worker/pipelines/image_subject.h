#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "worker/models/image/runner.h"
#include "worker/models/trained_model.h"
#include "worker/pipelines/subject.h"

namespace erode {

// An image model under study, in fp32 on the worker's first device. The activations below the first
// damaged layer are cached, which changes no bit of any result.
class ImageSubject : public Subject {
 public:
  // The model's network is one that ImageGraph::Build accepts.
  ImageSubject(const TrainedModel& model, const EngineOptions& options, EngineProgress& progress);
  ~ImageSubject() override { progress().cache_bytes = 0; }

  // The logits of all the images, as [images, classes]. It redraws the noise for each if need be.
  // What it caches about `images` lasts until ForgetActivations, so they must too.
  absl::StatusOr<std::vector<float>> Classify(const v1::EncodedImages& images);

  // Shows `taps` all the images, a batch at a time and in order.
  absl::Status Record(const v1::EncodedImages& images, const LayerTaps& taps);

  void ForgetActivations() override;

  const ImageGraph& graph() const { return graph_; }

 protected:
  void WeightsChanged() override { runner_->WeightsChanged(); }

 private:
  using BatchVisitor = absl::FunctionRef<void(std::span<const int32_t> indexes)>;

  // Calls `visit` for each batch in turn, with the weights that belong to it.
  absl::Status ForEachBatch(const v1::EncodedImages& images, BatchVisitor visit);

  // Brings a batch as far as the weights are intact, or as far as the cache has it.
  Midway SkipIntactLayers(const v1::EncodedImages& images, std::span<const int32_t> indexes);

  const ImageGraph graph_;
  const int64_t budget_bytes_;
  std::unique_ptr<ImageRunner> runner_;
  // By the images, and a batch's first index and size. Every run reads all the batches, so none is
  // dropped for another.
  std::map<std::tuple<const v1::EncodedImages*, int32_t, size_t>, Midway> intact_;
};

}  // namespace erode
