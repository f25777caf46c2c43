#include "client/display/dose_summary.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "client/axes.h"
#include "common/text_table.h"

namespace erode {
namespace {

constexpr size_t kMaxRows = 200;
constexpr size_t kMaxPlots = 4;

std::string MeanAndDeviation(const Moments& values) {
  std::vector<std::string> parts;
  if (values.count() > 0) parts.push_back(Rounded(values.mean(), 4));
  if (values.count() > 1) parts.push_back("± " + Rounded(values.deviation(), 2));
  if (values.non_finite() > 0)
    parts.push_back(absl::StrCat("(", values.non_finite(), " non-finite)"));
  return absl::StrJoin(parts, " ");
}

bool IsDose(const std::string& axis) {
  static const std::vector<std::string> doses = DoseNames();
  return std::ranges::find(doses, axis) != doses.end();
}

std::string Shown(const std::map<std::string, std::string>& axes, const std::string& name) {
  const auto found = axes.find(name);
  return found == axes.end() ? "" : ShownAxis(name, found->second);
}

std::string SeriesName(const std::map<std::string, std::string>& axes, bool one_model) {
  std::vector<std::string> words;
  for (const std::string& axis : AxisNames()) {
    if (!axes.contains(axis) || (axis == "model" && one_model)) continue;
    words.push_back(absl::StrCat(IsDose(axis) ? axis + " " : "", Shown(axes, axis)));
  }
  return absl::StrJoin(words, ", ");
}

}  // namespace

std::string MetricTitle(const std::string& evaluation, const std::string& metric) {
  return evaluation == metric ? metric : absl::StrCat(evaluation, " ", metric);
}

std::string ShownAxis(const std::string& name, const std::string& value) {
  if (value.empty() || !IsDose(name)) return value;
  return absl::StrFormat("%.4g", std::strtod(value.c_str(), nullptr));
}

void DoseSummary::Add(const v1::Run& run) {
  if (run.state() != v1::Run::STATE_DONE) return;
  std::map<std::string, std::string> axes(run.axes().begin(), run.axes().end());
  axes.erase("seed");
  axes.erase("train_seed");
  const auto [index, is_new] = group_indexes_.try_emplace(axes, groups_.size());
  if (is_new) groups_.push_back({std::move(axes)});
  Group& group = groups_[index->second];
  ++group.runs;
  bool undefined = false;
  for (const v1::Result& result : run.results()) {
    undefined |= !result.undefined_reason().empty();
    if (first_undefined_reason_.empty()) first_undefined_reason_ = result.undefined_reason();
    for (const v1::Metric& metric : result.metrics()) {
      if (!metric.headline()) continue;
      const std::string name = MetricTitle(result.evaluation(), metric.name());
      if (std::ranges::find(metrics_, name) == metrics_.end()) {
        metrics_.push_back(name);
        headlines_.insert({result.evaluation(), metric.scope(), metric.name()});
      }
      group.metrics[name].Add(metric.value());
    }
  }
  group.undefined += undefined;
}

bool DoseSummary::HasOneModel() const {
  return Shown(groups_.front().axes, "model") == Shown(groups_.back().axes, "model");
}

std::string DoseSummary::RenderTable() const {
  TextRow axes = AxisNames();
  if (HasOneModel()) std::erase(axes, "model");
  std::vector<TextRow> rows = {axes};
  rows[0].emplace_back("runs");
  rows[0].insert(rows[0].end(), metrics_.begin(), metrics_.end());
  for (const Group& group : absl::MakeConstSpan(groups_).subspan(0, kMaxRows)) {
    TextRow& row = rows.emplace_back();
    for (const std::string& axis : axes) row.push_back(Shown(group.axes, axis));
    row.push_back(absl::StrCat(group.runs));
    if (group.undefined > 0) absl::StrAppend(&row.back(), " (", group.undefined, " undefined)");
    for (const std::string& metric : metrics_) {
      row.push_back(group.metrics.contains(metric) ? MeanAndDeviation(group.metrics.at(metric))
                                                   : "");
    }
  }
  std::string text = erode::RenderTable(std::move(rows));
  if (groups_.size() > kMaxRows) {
    absl::StrAppend(&text, "... and ", Count(std::ssize(groups_) - kMaxRows, "more row"),
                    "; see `erode export`\n");
  }
  if (!first_undefined_reason_.empty()) {
    absl::StrAppend(&text, "Undefined runs were not evaluated. In the first, ",
                    Printable(first_undefined_reason_), ".\n");
  }
  return text;
}

Plot DoseSummary::PlotOf(const std::string& metric, const std::string& dose_axis) const {
  Plot plot{absl::StrCat(metric, " by ", dose_axis)};
  absl::flat_hash_map<std::map<std::string, std::string>, size_t> indexes;
  for (const Group& group : groups_) {
    const auto values = group.metrics.find(metric);
    if (values == group.metrics.end() || !std::isfinite(values->second.mean())) continue;
    if (HasOneModel() && Shown(group.axes, "method") == "none") plot.intact = values->second.mean();
    auto others = group.axes;
    const auto dose = others.extract(dose_axis);
    if (dose.empty()) continue;
    // In a course of steps all the doses rise together, along one curve.
    if (others.erase("step") > 0)
      std::erase_if(others, [](auto& axis) { return IsDose(axis.first); });
    const auto [index, is_new] = indexes.try_emplace(others, plot.series.size());
    if (is_new) plot.series.push_back({SeriesName(others, HasOneModel())});
    plot.series[index->second].points.emplace_back(std::strtod(dose.mapped().c_str(), nullptr),
                                                   values->second.mean());
  }
  std::erase_if(plot.series, [](const Plot::Series& series) { return series.points.size() < 2; });
  return plot;
}

std::string DoseSummary::Render() const {
  if (groups_.empty()) return "";
  std::string text = RenderTable();
  size_t plots = 0;
  for (const std::string& dose_axis : DoseNames()) {
    for (const std::string& metric : metrics_) {
      const Plot plot = PlotOf(metric, dose_axis);
      if (!plot.series.empty() && plots++ < kMaxPlots)
        absl::StrAppend(&text, "\n", RenderPlot(plot));
    }
  }
  return text;
}

}  // namespace erode
