#include "common/spec/course.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "common/spec/reader.h"
#include "tests/matchers.h"

namespace erode {
namespace {

using testing::ElementsAre;

absl::StatusOr<v1::Grid> GridOf(
    std::string_view grid, std::string_view model = "{architecture: vgg11, train: {images: i}}") {
  const auto read = ReadSpec(
      absl::StrCat("model: ", model, "\nevaluate: [classification: {}]\ngrid: {", grid, "}"), "s");
  if (!read.ok()) return read.status();
  return read->spec.grid();
}

// "LAYERS FRACTION STRATEGY SIZE" for each step.
std::vector<std::string> Summarise(const std::vector<v1::Stage>& course) {
  std::vector<std::string> steps;
  steps.reserve(course.size());
  for (const v1::Stage& stage : course) {
    steps.push_back(absl::StrCat(
        absl::StrJoin(stage.layers().selectors(), ","), " ", stage.fraction(), " ",
        v1::Retraining_Name(stage.retraining()).substr(11), " ", stage.retrain_size()));
  }
  return steps;
}

TEST(Course, DecayTakesTenStepsToAFractionOfOneUnlessToldOtherwise) {
  const v1::Grid grid = GridOf("method: synaptic_decay").value();
  const std::vector<Doses> doses = DosesOf(grid.method(0), grid);
  ASSERT_THAT(doses, ElementsAre(Doses{{"fraction", 1}}));
  const std::vector<std::string> steps = Summarise(SpellOut(grid.method(0), {}, doses[0]));
  ASSERT_EQ(steps.size(), 10);
  EXPECT_EQ(steps[2], "all 0.3 NONE 0");
  EXPECT_EQ(steps[9], "all 1 NONE 0");
}

TEST(Course, AStageKeepsTheLayersAndFractionBeforeItAndTakesItsRetrainingFromTheGrid) {
  const v1::Grid grid = GridOf(R"(retraining: [none, entropy], retrain_size: [7, 8],
      method: {name: synaptic_decay, stages: [{layers: 0, fraction: 0.2, retraining: none},
                                              {layers: [0-3, 5]},
                                              {fraction: 0.5, retrain_size: 9}]})")
                            .value();
  const std::vector<Arm> arms = ArmsOf(grid.method(0), grid);
  ASSERT_THAT(arms, ElementsAre(Arm{v1::RETRAINING_NONE}, Arm{v1::RETRAINING_ENTROPY, 7},
                                Arm{v1::RETRAINING_ENTROPY, 8}));
  EXPECT_THAT(Summarise(SpellOut(grid.method(0), arms[2])),
              ElementsAre("0 0.2 NONE 0", "0-3,5 0.2 ENTROPY 8", "0-3,5 0.5 ENTROPY 9"));
  // 3 runs without therapy, and for each size 5 with it and 2 of its sham.
  EXPECT_EQ(CountRuns(grid, 4), 17);
}

TEST(Course, MethodsShareTheShamOfTheLongest) {
  const std::string grid = R"(method: [synapse_pruning, {name: synaptic_decay, steps: 4}],
      fraction: 0.5, seeds: [1, 2], retraining: [random, accuracy])";
  // For each seed and strategy: (1 + 4) steps of 2 phases on 3 subsets, and 4 steps of the sham.
  EXPECT_EQ(CountRuns(GridOf(grid).value(), 3), 4 * (30 + 4));
  EXPECT_EQ(CountRuns(GridOf(grid + ", retrain: {sham: false}").value(), 3), 4 * 30);
}

TEST(Course, WhatMakesNoSenseIsRefused) {
  const std::string decay = "method: synaptic_decay, ";
  const std::string staged = "method: {name: synaptic_decay, stages: [{fraction: 0.1";
  for (const auto& [grid, error] : std::vector<std::pair<std::string, std::string>>{
           {decay + "retraining: acuracy", R"(did you mean "accuracy"?)"},
           {decay + "retraining: [random, random]", "grid.retraining: appears twice"},
           {decay + "retraining: random, retrain_size: 0", "must be at least 1"},
           {decay + "retraining: none, retrain_size: 5", "no retraining takes its size"},
           {decay + "retrain: {epochs: 2}", "grid.retrain: nothing is retrained"},
           {decay + "retraining: random, seeds: {count: 40000}", "makes 1,200,001 runs"},
           {"method: {name: synaptic_decay, factor: 2}", "must be at most 1"},
           {"method: {name: synaptic_decay, label: sham}", "is kept for runs with no damage"},
           {"method: [synaptic_decay, synapse_pruning]", "synapse_pruning needs grid.fraction"},
           {"method: training_noise, sigma: 1, retraining: random", "cannot be part of a course"},
           {"method: {name: uniform_noise, relative: true}, sigma: 1, retraining: random",
            "noise with `relative` cannot be followed by retraining"},
           {staged + "}], steps: 2}", "give either steps or stages"},
           {staged + ", sigma: 1}]}", "stages.sigma: the method does not take this"},
           {staged + "}]}, fraction: 0.5", "none of the methods takes this axis"},
           {staged + "}]}, layers: all", "takes its layers from them"},
           {staged + ", retraining: random}]}, retraining: none", "every stage has its own"},
           {staged + ", retraining: none, retrain_size: 3}]}", "the stage does not retrain"},
           {"method: {name: gaussian_noise, stages: [{layers: 1}]}", "none of them gives a sigma"},
           {"method: [{name: focal_noise, stages: {sigma: 1, fraction: 1}},"
            " {name: focal_noise, stages: {sigma: 2, fraction: 1}}]",
            "appears twice; give each a `label`"},
       }) {
    EXPECT_THAT(GridOf(grid), IsRefused(error)) << grid;
  }
  EXPECT_THAT(GridOf(decay + "retraining: random", "some/model"),
              IsRefused("only image models can be retrained"));
}

}  // namespace
}  // namespace erode
