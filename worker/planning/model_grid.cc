#include "worker/planning/model_grid.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "common/sha256.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/damage.h"
#include "worker/planning/course_points.h"

namespace erode {

absl::StatusOr<ModelGrid> ModelGrid::Resolve(const v1::Grid& grid, const Model& model,
                                             std::string label) {
  ModelGrid resolved(grid, model);
  resolved.report_.set_label(std::move(label));
  auto given = grid.layers();
  if (given.empty() && !grid.method().empty()) given.Add()->add_selectors("all");
  absl::flat_hash_set<std::string> labels;
  for (int i = 0; i < given.size(); ++i) {
    for (v1::LayerSubset& layers : ExpandEach(given[i], model.anatomy())) {
      if (!labels.insert(SubsetLabel(layers)).second) continue;
      ERODE_RETURN_IF_ERROR(resolved.Report(
          resolved.subsets_.emplace_back(std::move(layers), ElementPath("grid.layers", i))));
    }
  }
  for (int i = 0; i < grid.method_size(); ++i) {
    ERODE_RETURN_IF_ERROR(resolved.ResolveStages(grid.method(i), ElementPath("grid.method", i)));
  }
  return resolved;
}

absl::Status ModelGrid::Report(const Subset& subset) {
  const Anatomy& anatomy = model_->anatomy();
  ERODE_ASSIGN_OR_RETURN(const Selection selection,
                         At(subset.path, Select(subset.layers, anatomy, report_.label())));
  v1::PlanReport::Layers& reported = *report_.add_layers();
  reported.set_label(SubsetLabel(subset.layers));
  for (const std::string& line : Describe(selection, anatomy)) reported.add_tensors(line);
  return absl::OkStatus();
}

absl::Status ModelGrid::ResolveStages(const v1::Method& method, const std::string& path) {
  for (int i = 0; const v1::Stage& stage : method.stages()) {
    const Subset subset{stage.layers(), ElementPath(path + ".stages", i++) + ".layers"};
    const std::string label = SubsetLabel(stage.layers());
    if (!stage.has_layers() ||
        std::ranges::find(report_.layers(), label, &v1::PlanReport::Layers::label) !=
            report_.layers().end()) {
      continue;
    }
    if (SubsetLabel(ExpandEach(stage.layers(), model_->anatomy()).at(0)) != label) {
      return BadInput(subset.path, ": a stage has one set of layers, so it cannot take `each`");
    }
    ERODE_RETURN_IF_ERROR(Report(subset));
  }
  return absl::OkStatus();
}

double ModelGrid::CountPoints() const { return 1 + CountRuns(*grid_, std::ssize(subsets_)); }

absl::Status ModelGrid::Visit(Visitor visit) const {
  ERODE_RETURN_IF_ERROR(VisitDoses({}, {}, visit));
  for (const Subset& subset : subsets_) {
    for (const v1::Method& method : grid_->method()) {
      if (!method.stages().empty()) continue;
      ERODE_RETURN_IF_ERROR(IsCourse(method, *grid_) ? VisitCourses(method, subset, visit)
                                                     : VisitDoses(method, subset, visit));
    }
  }
  for (int i = 0; i < grid_->method_size(); ++i) {
    if (grid_->method(i).stages().empty()) continue;
    ERODE_RETURN_IF_ERROR(
        VisitCourses(grid_->method(i), {.path = ElementPath("grid.method", i)}, visit));
  }
  return VisitShams(visit);
}

absl::Status ModelGrid::VisitDoses(const v1::Method& method, const Subset& subset,
                                   Visitor visit) const {
  GridPoint point;
  *point.damage.mutable_method() = method;
  point.damage.mutable_method()->clear_label();
  *point.damage.mutable_layers() = subset.layers;
  ERODE_ASSIGN_OR_RETURN(const Damage damage,
                         At(subset.path, Damage::Resolve(point.damage, *model_, report_.label())));
  const std::string targets = Sha256Hex(damage.DescribeTargets());
  point.first_damaged_block = damage.FirstDamagedBlock();
  point.axes = {{"model", report_.label()}, {"method", MethodLabel(method)}};
  if (!subset.layers.selectors().empty()) point.axes["layers"] = SubsetLabel(subset.layers);

  const bool random = IsRandom(method);
  const std::vector<uint32_t> seeds = SeedsOf(random ? grid_->seeds() : v1::Seeds());
  for (const Doses& whole : DosesOf(method, *grid_)) {
    for (uint32_t step = method.has_steps() ? 1 : 0; step <= method.steps(); ++step) {
      std::string dosed = absl::StrCat(targets, "\nstep ", step);
      point.damage.set_step(step);
      if (step > 0) point.axes["step"] = absl::StrCat(step);
      for (const auto& [axis, dose] : DosesReached(whole, step, method.steps())) {
        (*point.damage.mutable_doses())[axis] = dose;
        point.axes[axis] = FormatNumber(dose);
        absl::StrAppend(&dosed, "\n", axis, " ", point.axes[axis]);
      }
      for (const uint32_t seed : seeds) {
        point.damage.set_seed(seed);
        if (random) point.axes["seed"] = absl::StrCat(seed);
        point.identity = absl::StrCat(dosed, "\nseed ", seed);
        ERODE_RETURN_IF_ERROR(visit(point));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ModelGrid::VisitCourses(const v1::Method& method, const Subset& subset,
                                     Visitor visit) const {
  const CoursePoints points(*model_, report_.label(), RetrainSettingsOf(*grid_));
  for (const Doses& doses : DosesOf(method, *grid_)) {
    for (const Arm& arm : ArmsOf(method, *grid_)) {
      ERODE_ASSIGN_OR_RETURN(const std::vector<GridPoint> course,
                             At(subset.path, points.Of(method, arm, doses, subset.layers)));
      ERODE_RETURN_IF_ERROR(VisitSeeds(course, visit));
    }
  }
  return absl::OkStatus();
}

absl::Status ModelGrid::VisitShams(Visitor visit) const {
  const CoursePoints points(*model_, report_.label(), RetrainSettingsOf(*grid_));
  for (const Sham& sham : ShamsOf(*grid_))
    ERODE_RETURN_IF_ERROR(VisitSeeds(points.Of(sham), visit));
  return absl::OkStatus();
}

absl::Status ModelGrid::VisitSeeds(const std::vector<GridPoint>& course, Visitor visit) const {
  for (const uint32_t seed : SeedsOf(grid_->seeds())) {
    for (const GridPoint& point : course) ERODE_RETURN_IF_ERROR(visit(WithSeed(point, seed)));
  }
  return absl::OkStatus();
}

}  // namespace erode
