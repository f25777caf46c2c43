#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "common/spec/course.h"
#include "worker/planning/model_grid.h"

namespace erode {

// Lists the points of courses in order: each step's injury, and then any retraining. They have no
// seed until WithSeed gives them one.
class CoursePoints {
 public:
  // `model` must outlive it.
  CoursePoints(const Model& model, std::string label, v1::RetrainSettings settings)
      : model_(model), label_(std::move(label)), settings_(std::move(settings)) {}

  // The arguments are those of SpellOut. Fails if a step has nothing to damage.
  absl::StatusOr<std::vector<GridPoint>> Of(const v1::Method& method, const Arm& arm,
                                            const Doses& doses,
                                            const v1::LayerSubset& layers) const;

  // It has only the retrained ones.
  std::vector<GridPoint> Of(const Sham& sham) const;

 private:
  // Takes `injured` on to the next step, but for its doses and its identity.
  void Advance(GridPoint& injured, const v1::Stage& stage, const Arm& arm) const;
  // The point that follows `injured`, which it makes the one that later steps start from.
  GridPoint Retrain(GridPoint& injured) const;

  const Model& model_;
  const std::string label_;
  const v1::RetrainSettings settings_;
};

GridPoint WithSeed(GridPoint point, uint32_t seed);

// Refuses retraining that an image model's probe and pool are too small for.
absl::Status CheckPool(const v1::Grid& grid, const v1::Study& study, std::string_view model);

}  // namespace erode
