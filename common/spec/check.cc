#include "common/spec/check.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/spec/course.h"
#include "common/spec/course_check.h"
#include "common/spec/field_rules.h"
#include "common/spec/grid.h"
#include "common/spec/model_check.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr int kMaxEvaluations = 100;
constexpr int kMaxErosions = 16;

// Two equal entries would make the same run twice, or two results with one name.
template <typename Values, typename Label>
absl::Status CheckDistinct(const Values& values, std::string_view path, Label label) {
  absl::flat_hash_set<std::string> seen;
  for (int i = 0; const auto& value : values) {
    if (!seen.insert(label(value)).second) {
      return BadInput(ElementPath(path, i), ": ", Quoted(label(value)), " appears twice");
    }
    ++i;
  }
  return absl::OkStatus();
}

absl::Status CheckAxis(const v1::Axis& axis, const Field& field) {
  const std::string path = FieldPath("grid", field);
  if (!axis.values().empty()) {
    if (axis.has_from() || axis.has_to() || axis.has_points() || axis.scale() != 0) {
      return BadInput(path, ": give either values or a range, not both");
    }
    for (int i = 0; i < axis.values_size(); ++i) {
      ERODE_RETURN_IF_ERROR(CheckBounds(axis.values(i), field, ElementPath(path, i)));
    }
    return absl::OkStatus();
  }
  if (!axis.has_from() || !axis.has_to() || !axis.has_points()) {
    return BadInput(path, ": a range needs from, to and points");
  }
  ERODE_RETURN_IF_ERROR(CheckBounds(axis.from(), field, path + ".from"));
  ERODE_RETURN_IF_ERROR(CheckBounds(axis.to(), field, path + ".to"));
  if (axis.scale() == v1::Axis::SCALE_LOG && std::min(axis.from(), axis.to()) <= 0) {
    return BadInput(path, ": a log scale cannot reach 0; the intact model is always evaluated");
  }
  return absl::OkStatus();
}

absl::Status CheckAxesMatchMethods(const v1::Grid& grid) {
  const auto given = DoseAxes(grid);
  auto unused = given;
  for (int i = 0; i < grid.method_size(); ++i) {
    for (const auto& [name, optional] : GridAxesOf(grid.method(i))) {
      if (!given.contains(name) && !optional) {
        return BadInput(ElementPath("grid.method", i), ": ", MethodLabel(grid.method(i)),
                        " needs grid.", name);
      }
      unused.erase(name);
    }
  }
  if (!unused.empty()) {
    return BadInput("grid.", unused.begin()->first, ": none of the methods takes this axis");
  }
  if (grid.has_seeds() && std::ranges::none_of(grid.method(), IsRandom)) {
    return BadInput("grid.seeds: none of the methods is random");
  }
  return absl::OkStatus();
}

absl::Status CheckSeeds(const v1::Seeds& seeds, const std::string& path) {
  if (seeds.has_count() == !seeds.values().empty()) {
    return BadInput(path, ": give either values or a count");
  }
  return CheckDistinct(seeds.values(), path, FormatNumber);
}

absl::Status CheckMethod(const v1::SweepSpec& spec, const v1::Method& method) {
  const auto& erosions = method.erosions();
  if (erosions.size() > kMaxErosions) {
    return BadInput("combines ", Count(erosions.size(), "method"), "; the limit is ", kMaxErosions);
  }
  if (method.label() == "none" || method.label().starts_with(kSham)) {
    return BadInput("the label ", Quoted(method.label()), " is kept for runs with no damage");
  }
  const auto noise = std::ranges::find_if(erosions, &v1::Erosion::has_training_noise);
  if (noise == erosions.end()) return absl::OkStatus();
  if (std::any_of(erosions.begin() + 1, erosions.end(),
                  std::mem_fn(&v1::Erosion::has_training_noise))) {
    return BadInput("training_noise can only come first, since the others follow training");
  }
  if (method.has_steps()) return BadInput("training_noise takes no `steps`; list sigmas instead");
  if (IsCourse(method, spec.grid())) {
    return BadInput("training_noise cannot be part of a course of decay, stages or retraining");
  }
  for (const v1::Model& model : spec.model()) {
    if (model.has_train()) continue;
    return BadInput("training_noise is for models that erode trains, and ", ModelLabel(model),
                    " is pretrained");
  }
  return absl::OkStatus();
}

absl::Status CheckGrid(const v1::Grid& grid, double models) {
  ERODE_RETURN_IF_ERROR(CheckAxesMatchMethods(grid));
  for (const auto& [name, axis] : DoseAxes(grid)) {
    ERODE_RETURN_IF_ERROR(CheckAxis(*axis, *v1::Grid::descriptor()->FindFieldByName(name)));
  }
  if (grid.has_seeds()) ERODE_RETURN_IF_ERROR(CheckSeeds(grid.seeds(), "grid.seeds"));
  ERODE_RETURN_IF_ERROR(CheckCourses(grid));
  // Only after this is it safe to list an axis.
  ERODE_RETURN_IF_ERROR(
      CheckRunCount(models * (1 + CountRuns(grid, std::max(grid.layers_size(), 1)))));

  for (const auto& [name, axis] : DoseAxes(grid)) {
    ERODE_RETURN_IF_ERROR(CheckDistinct(AxisValues(*axis), "grid." + name,
                                        [](double dose) { return FormatNumber(dose + 0.0); }));
  }
  if (const absl::Status twice = CheckDistinct(grid.method(), "grid.method", MethodLabel);
      !twice.ok()) {
    const bool staged = absl::StrContains(twice.message(), " stage");
    return BadInput(twice.message(), staged ? "; give each a `label`" : "");
  }
  return CheckDistinct(grid.layers(), "grid.layers", [](const v1::LayerSubset& subset) {
    return absl::StrJoin(subset.selectors(), ",");
  });
}

// The names become parts of file names.
absl::Status CheckEvaluationNames(const std::vector<std::string>& names) {
  if (std::ssize(names) > kMaxEvaluations) {
    return BadInput("evaluate: has ", Count(std::ssize(names), "evaluation"), "; the limit is ",
                    kMaxEvaluations);
  }
  for (int i = 0; i < std::ssize(names); ++i) {
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
    if (names[i] == "damage" || names[i] == "training" || names[i] == "retraining" ||
        names[i].size() > 64 || !std::ranges::all_of(names[i], allowed)) {
      return BadInput(
          ElementPath("evaluate", i), ".name: ", Quoted(names[i]),
          R"( must be up to 64 letters, digits, _ or -, and not "damage", "training" or "retraining")");
    }
  }
  return CheckDistinct(names, "evaluate", std::identity());
}

}  // namespace

absl::Status CheckSpec(v1::SweepSpec spec) {
  ERODE_RETURN_IF_ERROR(VisitMessages(spec, CheckFields));
  double models = 0;
  for (int i = 0; i < spec.model_size(); ++i) {
    const std::string path = ElementPath("model", i);
    ERODE_RETURN_IF_ERROR(CheckModel(spec.model(i), path));
    if (spec.model(i).train().has_seeds()) {
      ERODE_RETURN_IF_ERROR(CheckSeeds(spec.model(i).train().seeds(), path + ".train.seeds"));
    }
    models += static_cast<double>(CountSeeds(spec.model(i).train().seeds()));
  }
  ERODE_RETURN_IF_ERROR(CheckDistinct(spec.model(), "model", ModelLabel));
  ERODE_RETURN_IF_ERROR(CheckEvaluationNames(EvaluationNames(spec)));
  ERODE_RETURN_IF_ERROR(spec.has_grid() ? CheckGrid(spec.grid(), models) : CheckRunCount(models));
  // This takes a step for each model and method, so it comes after their number is known.
  for (int i = 0; i < spec.grid().method_size(); ++i) {
    ERODE_RETURN_IF_ERROR(
        At(ElementPath("grid.method", i), CheckMethod(spec, spec.grid().method(i))));
  }
  return CheckRetraining(spec);
}

absl::Status CheckRunCount(double runs) {
  if (runs <= kMaxRuns) return absl::OkStatus();
  const std::string count =
      runs < 1e18 ? Count(static_cast<int64_t>(runs), "run") : absl::StrCat(runs, " runs");
  return BadInput("grid: makes ", count, "; the limit is ", Count(kMaxRuns, "run"));
}

}  // namespace erode
