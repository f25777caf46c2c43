// A user's own worker can record any plan, and store any blob, for their sweep, and a shared worker
// then runs it. These check all that the engine takes for granted about them, so that a forged one
// cannot make it read or write out of bounds. Each fails with InvalidArgument.
#pragma once

#include <absl/status/status.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/training.pb.h"
#include "worker/models/model.h"

namespace erode {

absl::Status CheckDamage(const v1::Damage& damage);

// What can be checked before the study's model is opened.
absl::Status CheckStudy(const v1::Study& study);

// Checks the evaluations against a ModelFolder or a TrainedModel. Those of a trained model have no
// baselines until it has been trained.
enum class Baselines : uint8_t { kAbsent, kPresent };
absl::Status CheckEvaluations(const v1::Study& study, const Model& model,
                              Baselines baselines = Baselines::kPresent);

absl::Status CheckTraining(const v1::TrainPlan& plan, const v1::Dataset& dataset);

absl::Status CheckStoredModel(const v1::StoredModel& stored);

}  // namespace erode
