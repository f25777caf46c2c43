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
#include "worker/models/model.h"
#include "worker/pipelines/pipeline.h"
#include "worker/planning/estimates.h"
#include "worker/planning/planner.h"

namespace erode {

// A model at one point of the grid.
struct GridPoint {
  v1::Damage damage;
  std::map<std::string, std::string> axes;
  // Text that is equal for equal damage, however it was selected.
  std::string identity;
  int first_damaged_block = 0;
};

// A grid, resolved against a model's anatomy.
class ModelGrid {
 public:
  // `grid` and `model` must outlive the result. Fails if a selector is wrong.
  static absl::StatusOr<ModelGrid> Resolve(const v1::Grid& grid, const Model& model,
                                           std::string label);

  // With the intact one. It is found without listing them.
  double CountPoints() const;

  // Visits the intact model, and then the other points so that neighbours share cached activations.
  absl::Status Visit(absl::FunctionRef<absl::Status(const GridPoint&)> visit) const;

  // Holds the label, and the tensors of each layer subset.
  const v1::PlanReport::Model& report() const { return report_; }

 private:
  // A layer subset with `each` expanded, and where it stands in the spec.
  struct Subset {
    v1::LayerSubset layers;
    std::string path;
  };

  ModelGrid(const v1::Grid& grid, const Model& model) : grid_(&grid), model_(&model) {}

  absl::Status VisitDoses(const v1::Method& method, const Subset& subset,
                          absl::FunctionRef<absl::Status(const GridPoint&)> visit) const;

  const v1::Grid* grid_;
  const Model* model_;
  std::vector<Subset> subsets_;
  v1::PlanReport::Model report_;
};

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

  // With `training`, the run's last result is how its model was trained.
  void Add(const GridPoint& point, bool training = false);

 private:
  explicit RunList(v1::Plan& plan) : plan_(&plan) {}

  v1::Plan* plan_;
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
