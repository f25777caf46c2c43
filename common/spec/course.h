// Courses: damage that comes step by step, with or without retraining after each. Expects a checked
// spec.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/spec/grid.h"
#include "erode/v1/spec.pb.h"

namespace erode {

inline constexpr int kMaxSteps = 100;
// The method of the runs that are retrained and never injured.
inline constexpr std::string_view kSham = "sham";

// Whether each step of the method builds on the one before. Those of other methods are computed
// from the dose that they reach.
bool IsCourse(const v1::Method& method, const v1::Grid& grid);

// A point on the grid's axes of retraining. It lacks those that a method's stages leave no say.
struct Arm {
  bool operator==(const Arm&) const = default;

  std::optional<v1::Retraining> retraining;
  std::optional<uint32_t> retrain_size;
};

std::vector<Arm> ArmsOf(const v1::Method& method, const v1::Grid& grid);

// Every step of a course, with nothing left to a default. Only one that retrains has a size. A
// method with stages takes no `doses` or `layers`.
std::vector<v1::Stage> SpellOut(const v1::Method& method, const Arm& arm, const Doses& doses = {},
                                const v1::LayerSubset& layers = {});

inline bool Retrains(const v1::Stage& stage) { return stage.retraining() > v1::RETRAINING_NONE; }

// The steps that retrain, of every method and arm.
std::vector<v1::Stage> RetrainingsOf(const v1::Grid& grid);

// The grid's, with their defaults filled in.
v1::RetrainSettings RetrainSettingsOf(const v1::Grid& grid);

// A course with no injury, which is run for each seed.
struct Sham {
  std::string label;
  Arm arm;
  std::vector<v1::Stage> course;
};

// The methods without stages share theirs.
std::vector<Sham> ShamsOf(const v1::Grid& grid);

// The runs of one model but its intact one, found without listing them. A double, since a careless
// grid overflows any integer.
double CountRuns(const v1::Grid& grid, int64_t layer_subsets);

}  // namespace erode
