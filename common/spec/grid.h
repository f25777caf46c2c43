// The points of a grid, and the names that results give them. Expects a checked spec.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "erode/v1/spec.pb.h"

namespace erode {

inline constexpr int64_t kMaxRuns = 1'000'000;

// A value for each axis that a method takes.
using Doses = std::map<std::string, double>;

// The dose axes that `grid` gives, by name.
std::map<std::string, const v1::Axis*> DoseAxes(const v1::Grid& grid);

// The points of a range are rounded to 12 digits, so that 0.01 comes out as 0.01.
std::vector<double> AxisValues(const v1::Axis& axis);

// The names of the dose axes that `method` takes.
std::set<std::string> AxesOf(const v1::Method& method);

struct DosePoint {
  // Those reached at this step.
  Doses doses;
  // From 1, or 0 if the method has no steps.
  uint32_t step = 0;
};

// Every combination of the values of the axes that `method` takes, at each of its steps.
std::vector<DosePoint> DosesOf(const v1::Method& method, const v1::Grid& grid);

// Whether the method's runs have a seed.
bool IsRandom(const v1::Method& method);

// Just 0, if none is given.
std::vector<uint32_t> SeedsOf(const v1::Seeds& seeds);
int64_t CountSeeds(const v1::Seeds& seeds);

// The damaged runs for one model and one layer subset, found without listing them. A double,
// since a careless grid overflows any integer.
double CountRunsPerSubset(const v1::Grid& grid);

// "none", "synapse_pruning+gaussian_noise", "gaussian_noise(mean=0.01) in 5 steps".
std::string MethodLabel(const v1::Method& method);

std::string ModelLabel(const v1::Model& model);

// "text_cnn".
std::string ArchitectureName(const v1::Model& model);

// The name in results of each of the spec's evaluations.
std::vector<std::string> EvaluationNames(const v1::SweepSpec& spec);

}  // namespace erode
