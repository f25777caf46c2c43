// The axes of runs, in the order that tables show them.
#pragma once

#include <string>
#include <vector>

#include "erode/v1/results.pb.h"
#include "erode/v1/spec.pb.h"

namespace erode {

// sigma, fraction, and any other field of the grid that is a dose.
inline std::vector<std::string> DoseNames() {
  std::vector<std::string> names;
  const auto* grid = v1::Grid::descriptor();
  for (int i = 0; i < grid->field_count(); ++i) {
    if (grid->field(i)->message_type() == v1::Axis::descriptor())
      names.emplace_back(grid->field(i)->name());
  }
  return names;
}

inline std::vector<std::string> AxisNames() {
  std::vector<std::string> names = DoseNames();
  names.insert(names.begin(), {"model", "method"});
  names.insert(names.end(),
               {"layers", "seed", "step", "train_seed", "retraining", "retrain_size", "phase"});
  return names;
}

// Without the seeds, over which summaries take means.
inline std::vector<std::string> PointAxisNames() {
  std::vector<std::string> names = AxisNames();
  std::erase_if(names, [](const std::string& name) { return name.ends_with("seed"); });
  return names;
}

// Empty where the axis does not apply.
template <typename RunOrDrift>
std::string AxisOf(const RunOrDrift& point, const std::string& name) {
  const auto found = point.axes().find(name);
  return found == point.axes().end() ? "" : found->second;
}

}  // namespace erode
