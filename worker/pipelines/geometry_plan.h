// Chooses the examples and layers of a geometry evaluation, and checks a choice that may be forged.
#pragma once

#include <absl/status/statusor.h>

#include "worker/pipelines/pipeline.h"

namespace erode {

// These are the parts of kGeometry, and give or take a v1::PreparedGeometry in `details`.

absl::StatusOr<v1::PreparedEvaluation> PrepareGeometry(const v1::Evaluation& evaluation,
                                                       const PrepareContext& context);

absl::StatusOr<v1::PreparedEvaluation> PrepareTrainedGeometry(const v1::Evaluation& evaluation,
                                                              const TrainedContext& context);

bool FitsGeometry(const v1::PreparedEvaluation& prepared, const Model& model, bool has_baseline);

}  // namespace erode
