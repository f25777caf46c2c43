#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "client/display/plot.h"
#include "common/statistics.h"
#include "erode/v1/sweep_service.pb.h"

namespace erode {

// "battery iq", or "perplexity" where the evaluation and the metric have one name.
std::string MetricTitle(const std::string& evaluation, const std::string& metric);

// The value of an axis for people, who do not need all of a dose's digits.
std::string ShownAxis(const std::string& name, const std::string& value);

// The headline metrics of a sweep by dose, over its seeds.
class DoseSummary {
 public:
  // Ignores a run that is not done.
  void Add(const v1::Run& run);

  // A table of mean ± sd, and a plot of each metric against each dose axis. Empty without runs.
  std::string Render() const;

  // Whether a run that was added has a headline metric that the drift is of.
  bool Covers(const v1::Drift& drift) const {
    return headlines_.contains(std::array{drift.evaluation(), drift.scope(), drift.metric()});
  }

 private:
  // The runs that differ only in the seeds of damage and training.
  struct Group {
    std::map<std::string, std::string> axes;
    int64_t runs = 0;
    int64_t undefined = 0;
    std::map<std::string, Moments> metrics;
  };

  std::string RenderTable() const;
  Plot PlotOf(const std::string& metric, const std::string& dose_axis) const;
  bool HasOneModel() const;

  // These are in the order first seen.
  std::vector<std::string> metrics_;
  std::vector<Group> groups_;
  absl::flat_hash_map<std::map<std::string, std::string>, size_t> group_indexes_;
  std::string first_undefined_reason_;
  // Evaluation, scope and name.
  absl::flat_hash_set<std::array<std::string, 3>> headlines_;
};

}  // namespace erode
