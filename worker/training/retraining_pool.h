#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/models/image/runner.h"
#include "worker/models/threefry.h"
#include "worker/models/trained_model.h"

namespace erode {

// A model's probe and pool: it measures an injured model on the one, and picks from the other.
class RetrainingPool {
 public:
  using OpenIntact = std::function<absl::StatusOr<std::unique_ptr<TrainedModel>>()>;
  // Gives the indexes of the images that one key draws.
  using Draw = std::function<std::vector<int32_t>(StreamKey)>;

  // `open_intact` is called at most once, if its features are needed.
  RetrainingPool(v1::ImageSets sets, OpenIntact open_intact, at::Device device)
      : sets_(std::move(sets)), open_intact_(std::move(open_intact)), device_(device) {}

  // Refuses a step that these images cannot serve for this model, as after a forged plan.
  absl::Status Check(const v1::Stage& step, const ImageGraph& graph) const;

  // Measures the model that `runner` has, as the step's strategy requires.
  absl::StatusOr<Draw> Assess(const v1::Stage& step, const v1::RetrainSettings& settings,
                              const ImageGraph& graph, ImageRunner& runner);

  const v1::EncodedImages& pool() const { return sets_.pool(); }
  at::Device device() const { return device_; }

 private:
  absl::StatusOr<std::vector<double>> DistancesFrom(int32_t anchor,
                                                    v1::RetrainSettings::Similarity similarity);
  absl::Status FindFeatures();

  const v1::ImageSets sets_;
  const OpenIntact open_intact_;
  const at::Device device_;
  // Of the intact model, as [images, features], each row of unit length.
  at::Tensor probe_features_;
  at::Tensor pool_features_;
};

// Copies of an image model's weights, on `device`.
std::vector<at::Tensor> CopyWeights(const Model& model, at::Device device);

}  // namespace erode
