// The runs of one model, whatever its kind.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/task.pb.h"
#include "worker/pipelines/pipeline.h"
#include "worker/planning/estimates.h"
#include "worker/planning/model_grid.h"
#include "worker/planning/planner.h"

namespace erode {

// A study of the spec's evaluations, with no model in it yet. `prepare` is given each evaluation
// with its pipeline and its path.
absl::StatusOr<v1::Study> PrepareStudy(
    const v1::SweepSpec& spec,
    absl::FunctionRef<absl::StatusOr<v1::PreparedEvaluation>(const v1::Evaluation&, const Pipeline&,
                                                             const std::string& path)>
        prepare);

// Adds the runs of one study to a plan.
class RunList {
 public:
  // Stores the study. `host` and `plan` must outlive the result.
  static absl::StatusOr<RunList> Start(const v1::SweepSpec& spec, const v1::Study& study,
                                       const PlanningHost& host, v1::Plan& plan);

  // With `training`, the run's last result is how its model was trained. A retrained point adds
  // the task that retrains too, unless an equal one has been added.
  void Add(const GridPoint& point, bool training = false);

 private:
  explicit RunList(v1::Plan& plan) : plan_(&plan) {}

  // Of the result of `evaluation` at the point.
  std::string KeyOf(const GridPoint& point, std::string_view evaluation) const;
  void AddRetraining(const GridPoint& point, v1::RetrainPlan retraining);

  v1::Plan* plan_;
  // The digests of a trained model, and of an image model's probe and pool.
  std::string trained_;
  std::string images_;
  // Their positions in the plan, by the identities of their points.
  std::map<std::string, int> retrainings_;
  std::string study_digest_;
  std::string model_key_;
  // For each result of a run: its name, and a hash of what it evaluates.
  std::vector<std::pair<std::string, std::string>> slots_;
};

// Gives the estimate to the model's report, and to its runs: the plan's tasks from `first_task` on.
void RecordEstimate(const RunEstimate& estimate, int first_task, v1::PlanReport::Model& report,
                    v1::Plan& plan);

// Adds a model to the plan's report, with what all models have in common.
v1::PlanReport::Model& ReportModel(const ModelGrid& grid, const v1::Study& study, v1::Plan& plan);

}  // namespace erode
