// A sweep of models that workers train is planned in two rounds, since a run's results are known by
// the weights of its model.
#pragma once

#include <absl/status/status.h>

#include "erode/v1/training.pb.h"
#include "worker/planning/planner.h"

namespace erode {

// Reads the data and finds every fault of the spec. Adds a train task for each distinct model, and
// a plan task that waits for them all, with a v1::RunListing as its payload.
absl::Status PlanTrainings(const v1::SweepSpec& spec, const PlanningHost& host, v1::Plan& plan);

// Adds the runs. In a dry run, only those train tasks that would be reused have a result.
absl::Status PlanTrainedRuns(const v1::SweepSpec& spec, const v1::RunListing& listing,
                             const PlanningHost& host, v1::Plan& plan);

}  // namespace erode
