#include "client/display/largest_drifts.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "client/axes.h"
#include "client/display/dose_summary.h"
#include "common/text_table.h"

namespace erode {
namespace {

constexpr size_t kRows = 5;

// Infinite for a change from 0, or to or from a value that is not finite.
double RelativeChange(const v1::Drift& drift) {
  const double before = drift.previous_value();
  if (before == drift.value() || (std::isnan(before) && std::isnan(drift.value()))) return 0;
  const double change = (drift.value() - before) / std::abs(before);
  return std::isnan(change) ? std::numeric_limits<double>::infinity() : change;
}

double Size(const v1::Drift& drift) { return std::abs(RelativeChange(drift)); }

}  // namespace

void LargestDrifts::Add(const v1::Drift& drift) {
  previous_sweep_id_ = drift.previous_sweep_id();
  if (Size(drift) == 0) return;
  largest_.insert(std::ranges::upper_bound(largest_, Size(drift), std::greater(), Size), drift);
  if (largest_.size() > kRows) largest_.pop_back();
}

std::string LargestDrifts::Render() const {
  if (previous_sweep_id_ == 0) return "";
  if (largest_.empty()) return absl::StrCat("No drift from sweep ", previous_sweep_id_, ".\n");
  const TextRow axes = PointAxisNames();
  std::vector<TextRow> rows = {axes};
  rows[0].insert(rows[0].end(), {"metric", "before", "now", "change"});
  for (const v1::Drift& drift : largest_) {
    TextRow& row = rows.emplace_back();
    for (const std::string& axis : axes) row.push_back(ShownAxis(axis, AxisOf(drift, axis)));
    const double percent = 100 * RelativeChange(drift);
    row.insert(row.end(), {MetricTitle(drift.evaluation(), drift.metric()),
                           Rounded(drift.previous_value(), 4), Rounded(drift.value(), 4),
                           std::isfinite(percent)
                               ? absl::StrCat(percent > 0 ? "+" : "", Rounded(percent, 3), "%")
                               : ""});
  }
  return absl::StrCat("Largest drifts from sweep ", previous_sweep_id_, ":\n",
                      RenderTable(std::move(rows)));
}

}  // namespace erode
