#include "worker/planning/course_points.h"

#include "common/sha256.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/damage.h"

namespace erode {
namespace {

std::string NameOf(v1::Retraining strategy) {
  return Spelling(*v1::Retraining_descriptor()->FindValueByNumber(strategy));
}

}  // namespace

absl::StatusOr<std::vector<GridPoint>> CoursePoints::Of(const v1::Method& method, const Arm& arm,
                                                        const Doses& doses,
                                                        const v1::LayerSubset& layers) const {
  const std::vector<v1::Stage> course = SpellOut(method, arm, doses, layers);
  GridPoint injured{.axes = {{"method", MethodLabel(method)}}};
  *injured.damage.mutable_method()->mutable_erosions() = method.erosions();
  injured.damage.mutable_method()->set_steps(course.size());
  std::vector<GridPoint> points;
  for (const v1::Stage& stage : course) {
    Advance(injured, stage, arm);
    injured.axes["layers"] = SubsetLabel(stage.layers());
    const Doses shown = method.stages().empty()
                            ? DosesReached(doses, injured.damage.step(), course.size())
                            : Doses{{"fraction", stage.fraction()}, {"sigma", stage.sigma()}};
    for (const std::string& axis : AxesOf(method)) {
      (*injured.damage.mutable_doses())[axis] = shown.at(axis);
      injured.axes[axis] = FormatNumber(shown.at(axis));
    }
    ERODE_ASSIGN_OR_RETURN(const Damage damage, Damage::Resolve(injured.damage, model_, label_));
    injured.first_damaged_block = damage.FirstDamagedBlock();
    injured.identity = Sha256Hex(absl::StrCat(damage.DescribeTargets(), "\nafter ", injured.after));
    points.push_back(injured);
    if (Retrains(stage)) points.push_back(Retrain(injured));
  }
  return points;
}

std::vector<GridPoint> CoursePoints::Of(const Sham& sham) const {
  GridPoint rested{.axes = {{"method", sham.label}}};
  std::vector<GridPoint> points;
  for (const v1::Stage& stage : sham.course) {
    v1::Stage harmless;
    harmless.set_retraining(stage.retraining());
    if (Retrains(stage)) harmless.set_retrain_size(stage.retrain_size());
    Advance(rested, harmless, sham.arm);
    rested.damage.mutable_method()->set_steps(rested.damage.step());
    rested.identity = absl::StrCat(kSham, " step ", rested.damage.step(), "\nafter ", rested.after);
    if (Retrains(stage)) points.push_back(Retrain(rested));
  }
  return points;
}

void CoursePoints::Advance(GridPoint& injured, const v1::Stage& stage, const Arm& arm) const {
  *injured.damage.add_course() = stage;
  injured.damage.set_step(injured.damage.course_size());
  std::map<std::string, std::string>& axes = injured.axes;
  axes["model"] = label_;
  axes["step"] = absl::StrCat(injured.damage.step());
  axes["phase"] = "injured";
  // The arm's values come first, since they tell its runs from those of other arms.
  axes["retraining"] = NameOf(arm.retraining.value_or(stage.retraining()));
  axes.erase("retrain_size");
  if (const uint32_t size = arm.retrain_size.value_or(stage.retrain_size()); size > 0) {
    axes["retrain_size"] = absl::StrCat(size);
  }
}

GridPoint CoursePoints::Retrain(GridPoint& injured) const {
  const v1::Stage& stage = *injured.damage.course().rbegin();
  GridPoint retrained{.axes = injured.axes, .after = injured.after};
  retrained.axes["phase"] = "retrained";
  retrained.identity =
      Sha256Hex(absl::StrCat(injured.identity, "\nretraining ", NameOf(stage.retraining()), " on ",
                             stage.retrain_size(), "\n", CanonicalText(settings_)));
  v1::RetrainPlan& plan = retrained.retraining.emplace();
  *plan.mutable_damage() = injured.damage;
  *plan.mutable_settings() = settings_;
  injured.after = retrained.identity;
  injured.damage.set_steps_landed(injured.damage.step());
  return retrained;
}

GridPoint WithSeed(GridPoint point, uint32_t seed) {
  (point.retraining ? *point.retraining->mutable_damage() : point.damage).set_seed(seed);
  point.axes["seed"] = absl::StrCat(seed);
  absl::StrAppend(&point.identity, "\nseed ", seed);
  if (!point.after.empty()) absl::StrAppend(&point.after, "\nseed ", seed);
  return point;
}

absl::Status CheckPool(const v1::Grid& grid, const v1::Study& study, std::string_view model) {
  for (const v1::Stage& step : RetrainingsOf(grid)) {
    if (std::cmp_greater(step.retrain_size(), study.pool_size())) {
      return BadInput("grid.retrain_size: retraining takes ", Count(step.retrain_size(), "image"),
                      ", and the pool of ", model, " has ", study.pool_size(),
                      "; take fewer, or raise train.pool");
    }
    if (step.retraining() != v1::RETRAINING_RANDOM && study.probe_size() == 0) {
      return BadInput("grid.retraining: ", NameOf(step.retraining()),
                      " needs images to measure on, and ", model, " has none; raise train.probe");
    }
  }
  return absl::OkStatus();
}

}  // namespace erode
