// The points of a grid, and the names that results give them. Expects a checked spec.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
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

// The steps of a method that unfolds over time when a spec gives none. 0 for other methods.
uint32_t DefaultSteps(const v1::Method& method);

// Its stages or its steps, or 0 if it has neither.
uint32_t StepsOf(const v1::Method& method);

// The dose axes that `method` takes from the grid, and whether it can do without each.
std::map<std::string, bool> GridAxesOf(const v1::Method& method);

// Every combination of the values of those axes, and their number.
std::vector<Doses> DosesOf(const v1::Method& method, const v1::Grid& grid);
double CountDoses(const v1::Method& method, const v1::Grid& grid);

// What `whole` has come to after `step` of `steps`.
Doses DosesReached(Doses whole, uint32_t step, uint32_t steps);

// The field of that name among the erosion's options, if it has one and it is set.
const google::protobuf::FieldDescriptor* GivenOption(const v1::Erosion& erosion,
                                                     std::string_view name);

// Whether the method's runs have a seed.
bool IsRandom(const v1::Method& method);

// Just 0, if none is given.
std::vector<uint32_t> SeedsOf(const v1::Seeds& seeds);
int64_t CountSeeds(const v1::Seeds& seeds);

// "none", "synapse_pruning+gaussian_noise", "gaussian_noise(mean=0.01) in 5 steps".
std::string MethodLabel(const v1::Method& method);

std::string ModelLabel(const v1::Model& model);

// "text_cnn".
std::string ArchitectureName(const v1::Model& model);

// The name in results of each of the spec's evaluations.
std::vector<std::string> EvaluationNames(const v1::SweepSpec& spec);

}  // namespace erode
