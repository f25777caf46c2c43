#include "common/spec/course_check.h"

#include <algorithm>
#include <set>

#include "common/spec/course.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr int kMaxRetrainSizes = 20;

absl::Status CheckStages(const v1::Method& method, const std::string& path) {
  if (method.stages().empty()) return absl::OkStatus();
  if (method.has_steps()) return BadInput(path, ": give either steps or stages");
  if (method.stages_size() > kMaxSteps) {
    return BadInput(path, ".stages: has ", method.stages_size(), "; the limit is ", kMaxSteps);
  }
  const std::set<std::string> taken = AxesOf(method);
  for (const auto& [axis, given] : {std::pair("sigma", &v1::Stage::has_sigma),
                                    std::pair("fraction", &v1::Stage::has_fraction)}) {
    const auto first = std::ranges::find_if(method.stages(), given);
    if (taken.contains(axis) == (first != method.stages().end())) continue;
    if (taken.contains(axis)) return BadInput(path, ".stages: none of them gives a ", axis);
    const auto index = static_cast<int>(first - method.stages().begin());
    return BadInput(ElementPath(path + ".stages", index), ".", axis,
                    ": the method does not take this");
  }
  for (int i = 0; const v1::Stage& stage : method.stages()) {
    const std::string place = ElementPath(path + ".stages", i++);
    if (stage.has_retrain_size() && stage.retraining() == v1::RETRAINING_NONE) {
      return BadInput(place, ".retrain_size: the stage does not retrain");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckArms(const v1::Grid& grid) {
  std::set<int> strategies;
  for (int i = 0; const int strategy : grid.retraining()) {
    const std::string path = ElementPath("grid.retraining", i++);
    if (strategy == v1::RETRAINING_UNSPECIFIED || !v1::Retraining_IsValid(strategy)) {
      return BadInput(path, ": this version of erode does not know that value");
    }
    if (!strategies.insert(strategy).second) return BadInput(path, ": appears twice");
  }
  std::set<uint32_t> sizes;
  for (int i = 0; const uint32_t size : grid.retrain_size()) {
    const std::string path = ElementPath("grid.retrain_size", i++);
    if (size == 0) return BadInput(path, ": 0 must be at least 1");
    if (!sizes.insert(size).second) return BadInput(path, ": ", size, " appears twice");
    if (i > kMaxRetrainSizes) return BadInput(path, ": give up to ", kMaxRetrainSizes, " sizes");
  }
  return absl::OkStatus();
}

// The option of a noise that would differ between the arms of a sweep, or have no one value.
const Field* OptionAgainstRetraining(const v1::Method& method) {
  for (const v1::Erosion& erosion : method.erosions()) {
    for (const std::string_view name : {"relative", "redraw"}) {
      if (const Field* option = GivenOption(erosion, name)) return option;
    }
  }
  return nullptr;
}

}  // namespace

absl::Status CheckCourses(const v1::Grid& grid) {
  for (int i = 0; i < grid.method_size(); ++i) {
    ERODE_RETURN_IF_ERROR(CheckStages(grid.method(i), ElementPath("grid.method", i)));
  }
  const auto has_stages = [](const v1::Method& method) { return !method.stages().empty(); };
  if (!grid.layers().empty() && std::ranges::all_of(grid.method(), has_stages)) {
    return BadInput("grid.layers: a method with stages takes its layers from them");
  }
  return CheckArms(grid);
}

absl::Status CheckRetraining(const v1::SweepSpec& spec) {
  const v1::Grid& grid = spec.grid();
  Arm taken;
  bool retrains = false;
  for (int i = 0; i < grid.method_size(); ++i) {
    const v1::Method& method = grid.method(i);
    for (const Arm& arm : ArmsOf(method, grid)) {
      if (arm.retraining.has_value()) taken.retraining = arm.retraining;
      if (arm.retrain_size.has_value()) taken.retrain_size = arm.retrain_size;
      if (std::ranges::none_of(SpellOut(method, arm), Retrains)) continue;
      retrains = true;
      if (const Field* option = OptionAgainstRetraining(method)) {
        return BadInput(ElementPath("grid.method", i), ": noise with `", option->name(),
                        "` cannot be followed by retraining");
      }
    }
  }
  if (!grid.retraining().empty() && !taken.retraining.has_value()) {
    return BadInput("grid.retraining: every stage has its own");
  }
  if (!grid.retrain_size().empty() && !taken.retrain_size.has_value()) {
    return BadInput("grid.retrain_size: no retraining takes its size from the grid");
  }
  if (grid.has_retrain() && !retrains) return BadInput("grid.retrain: nothing is retrained");
  for (int i = 0; retrains && i < spec.model_size(); ++i) {
    if (spec.model(i).train().has_images()) continue;
    return BadInput(ElementPath("model", i), ": only image models can be retrained, and ",
                    ModelLabel(spec.model(i)), " has no train.images");
  }
  return absl::OkStatus();
}

}  // namespace erode
