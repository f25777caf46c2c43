// One step of a course on an image model: its injury, and then its therapy.
#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/models/trained_model.h"
#include "worker/training/retraining_pool.h"

namespace erode {

// Lands the steps that `start` lacks, picks images, and trains all that is not injured on them.
// The result's `history` tells of the retraining, and its `noise` of the damage. `report` is told
// how far it has come, and an error from it stops it. A plan may be forged, but for its damage.
absl::StatusOr<v1::StoredModel> Retrain(const v1::RetrainPlan& plan, const TrainedModel& start,
                                        RetrainingPool& pool,
                                        absl::FunctionRef<absl::Status(std::string_view)> report);

}  // namespace erode
