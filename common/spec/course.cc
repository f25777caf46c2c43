#include "common/spec/course.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

namespace erode {
namespace {

constexpr uint32_t kDefaultRetrainSize = 500;

// Its stages as the spec has them, or else a blank one for each step.
std::vector<v1::Stage> StagesOf(const v1::Method& method) {
  if (!method.stages().empty()) return {method.stages().begin(), method.stages().end()};
  return std::vector<v1::Stage>(std::max(StepsOf(method), 1U));
}

v1::Retraining StrategyOf(const v1::Stage& stage, const Arm& arm) {
  if (stage.retraining() != v1::RETRAINING_UNSPECIFIED) return stage.retraining();
  return arm.retraining.value_or(v1::RETRAINING_NONE);
}

// The runs of a method at one dose, layer subset and seed.
int64_t CountPhases(const v1::Method& method, const v1::Grid& grid) {
  int64_t phases = 0;
  for (const Arm& arm : ArmsOf(method, grid)) {
    const std::vector<v1::Stage> course = SpellOut(method, arm);
    phases += std::ssize(course) + std::ranges::count_if(course, Retrains);
  }
  return phases;
}

}  // namespace

bool IsCourse(const v1::Method& method, const v1::Grid& grid) {
  return !method.erosions().empty() &&
         (!method.stages().empty() || !grid.retraining().empty() || DefaultSteps(method) > 0);
}

std::vector<Arm> ArmsOf(const v1::Method& method, const v1::Grid& grid) {
  const std::vector<v1::Stage> stages = StagesOf(method);
  std::vector<Arm> strategies(1);
  const auto leaves_strategy = [](const v1::Stage& stage) {
    return stage.retraining() == v1::RETRAINING_UNSPECIFIED;
  };
  if (!grid.retraining().empty() && std::ranges::any_of(stages, leaves_strategy)) {
    strategies.clear();
    for (const int each : grid.retraining()) strategies.push_back({v1::Retraining{each}});
  }
  std::vector<uint32_t> sizes(grid.retrain_size().begin(), grid.retrain_size().end());
  if (sizes.empty()) sizes = {kDefaultRetrainSize};

  std::vector<Arm> arms;
  for (const Arm& arm : strategies) {
    const auto leaves_size = [&](const v1::Stage& stage) {
      return StrategyOf(stage, arm) != v1::RETRAINING_NONE && !stage.has_retrain_size();
    };
    if (std::ranges::none_of(stages, leaves_size)) {
      arms.push_back(arm);
      continue;
    }
    for (const uint32_t size : sizes) arms.push_back({arm.retraining, size});
  }
  return arms;
}

std::vector<v1::Stage> SpellOut(const v1::Method& method, const Arm& arm, const Doses& doses,
                                const v1::LayerSubset& layers) {
  std::vector<v1::Stage> course = StagesOf(method);
  const auto steps = static_cast<uint32_t>(course.size());
  v1::Stage before;
  *before.mutable_layers() = layers;
  if (layers.selectors().empty()) before.mutable_layers()->add_selectors("all");
  for (uint32_t step = 0; v1::Stage& stage : course) {
    const Doses reached = DosesReached(doses, ++step, steps);
    if (reached.contains("fraction")) stage.set_fraction(reached.at("fraction"));
    if (doses.contains("sigma")) stage.set_sigma(doses.at("sigma") / std::sqrt(steps));
    if (!stage.has_fraction()) stage.set_fraction(before.fraction());
    if (!stage.has_layers()) *stage.mutable_layers() = before.layers();
    stage.set_retraining(StrategyOf(stage, arm));
    if (Retrains(stage) && !stage.has_retrain_size()) {
      stage.set_retrain_size(arm.retrain_size.value_or(kDefaultRetrainSize));
    }
    if (!Retrains(stage)) stage.clear_retrain_size();
    before = stage;
  }
  return course;
}

std::vector<v1::Stage> RetrainingsOf(const v1::Grid& grid) {
  std::vector<v1::Stage> steps;
  for (const v1::Method& method : grid.method()) {
    for (const Arm& arm : ArmsOf(method, grid)) {
      std::ranges::copy_if(SpellOut(method, arm), std::back_inserter(steps), Retrains);
    }
  }
  return steps;
}

v1::RetrainSettings RetrainSettingsOf(const v1::Grid& grid) {
  v1::RetrainSettings settings;
  settings.set_epochs(10);
  settings.set_batch_size(64);
  settings.set_learning_rate(0.01);
  settings.set_augment(true);
  settings.set_anchors(10);
  settings.set_similarity(v1::RetrainSettings::SIMILARITY_FEATURES);
  settings.MergeFrom(grid.retrain());
  // It changes no retraining.
  settings.clear_sham();
  return settings;
}

std::vector<Sham> ShamsOf(const v1::Grid& grid) {
  std::vector<Sham> shams;
  if (grid.retrain().has_sham() && !grid.retrain().sham()) return shams;
  const auto add = [&](const v1::Method& method, const std::string& label) {
    for (const Arm& arm : ArmsOf(method, grid)) {
      std::vector<v1::Stage> course = SpellOut(method, arm);
      if (std::ranges::any_of(course, Retrains)) shams.push_back({label, arm, std::move(course)});
    }
  };
  const v1::Method* longest = nullptr;
  for (const v1::Method& method : grid.method()) {
    if (!method.stages().empty()) {
      add(method, absl::StrCat(kSham, " of ", MethodLabel(method)));
    } else if (longest == nullptr || StepsOf(method) > StepsOf(*longest)) {
      longest = &method;
    }
  }
  if (longest != nullptr) add(*longest, std::string(kSham));
  return shams;
}

double CountRuns(const v1::Grid& grid, int64_t layer_subsets) {
  const auto seeds = static_cast<double>(CountSeeds(grid.seeds()));
  double total = 0;
  for (const v1::Method& method : grid.method()) {
    total += (IsRandom(method) ? seeds : 1) * CountDoses(method, grid) *
             static_cast<double>(CountPhases(method, grid)) *
             static_cast<double>(method.stages().empty() ? layer_subsets : 1);
  }
  for (const Sham& sham : ShamsOf(grid)) {
    total += seeds * static_cast<double>(std::ranges::count_if(sham.course, Retrains));
  }
  return total;
}

}  // namespace erode
