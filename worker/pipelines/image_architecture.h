// The functions of the Architecture that all image models share.
#pragma once

#include <absl/status/statusor.h>

#include "worker/pipelines/architecture.h"

namespace erode {

void SetImageDefaults(v1::Model& model);

// A pretrained model that is to be fine-tuned gets a new last layer, and lacks its tensors.
absl::StatusOr<Materials> GatherImageMaterials(const v1::Model& model,
                                               const MaterialSources& sources);

// Trains, and if the plan says so, prunes and trains again.
absl::StatusOr<v1::StoredModel> TrainImageModel(const v1::TrainPlan& plan,
                                                const v1::Dataset& dataset, v1::TrainingState state,
                                                const TrainingHost& host);

// The network that a plan ends with.
absl::StatusOr<v1::ImageNetwork> FinalNetwork(const v1::TrainPlan& plan);

}  // namespace erode
