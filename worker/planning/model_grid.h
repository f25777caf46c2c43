// The points of a grid for one model, whatever its kind.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "common/spec/course.h"
#include "erode/v1/results.pb.h"
#include "erode/v1/training.pb.h"
#include "worker/models/model.h"

namespace erode {

// A model at one point of the grid.
struct GridPoint {
  v1::Damage damage;
  std::map<std::string, std::string> axes;
  // Text that is equal for equal damage, however it was selected.
  std::string identity;
  int first_damaged_block = 0;
  // The identity of an earlier point, if the weights that this one starts from are those that its
  // retraining gave.
  std::string after;
  // If set, the point is the model after this, and has no damage of its own. It names no blobs.
  std::optional<v1::RetrainPlan> retraining;
};

// A grid, resolved against a model's anatomy.
class ModelGrid {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const GridPoint&)>;

  // `grid` and `model` must outlive the result. Fails if a selector is wrong.
  static absl::StatusOr<ModelGrid> Resolve(const v1::Grid& grid, const Model& model,
                                           std::string label);

  // With the intact one. It is found without listing them.
  double CountPoints() const;

  // Visits the intact model, and then the other points so that neighbours share cached activations.
  absl::Status Visit(Visitor visit) const;

  // Holds the label, and the tensors of each layer subset.
  const v1::PlanReport::Model& report() const { return report_; }

 private:
  // A layer subset with `each` expanded, and where it stands in the spec.
  struct Subset {
    v1::LayerSubset layers;
    std::string path;
  };

  ModelGrid(const v1::Grid& grid, const Model& model) : grid_(&grid), model_(&model) {}

  absl::Status Report(const Subset& subset);
  absl::Status ResolveStages(const v1::Method& method, const std::string& path);

  absl::Status VisitDoses(const v1::Method& method, const Subset& subset, Visitor visit) const;
  absl::Status VisitCourses(const v1::Method& method, const Subset& subset, Visitor visit) const;
  absl::Status VisitShams(Visitor visit) const;
  // Visits a course's points for each seed in turn.
  absl::Status VisitSeeds(const std::vector<GridPoint>& course, Visitor visit) const;

  const v1::Grid* grid_;
  const Model* model_;
  std::vector<Subset> subsets_;
  v1::PlanReport::Model report_;
};

}  // namespace erode
