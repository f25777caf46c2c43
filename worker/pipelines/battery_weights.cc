#include "worker/pipelines/battery_weights.h"

#include <algorithm>
#include <cmath>

#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

double LookUp(const IqTable& table, double score) {
  const auto above = std::ranges::upper_bound(table, score, {}, &v1::IqPoint::raw_score);
  if (above == table.begin()) return above->iq();
  const v1::IqPoint& below = *std::prev(above);
  if (above == table.end()) return below.iq();
  return std::lerp(below.iq(), above->iq(),
                   (score - below.raw_score()) / (above->raw_score() - below.raw_score()));
}

}  // namespace

void RawScore::Add(double weight, double credit, double chance) {
  score_ += weight * credit;
  chance_ += weight * chance;
  weighted_ |= weight != 1;
}

void RawScore::Report(const IqTable& table, v1::Result& result) const {
  constexpr auto kHigher = v1::Metric::DIRECTION_HIGHER_IS_BETTER;
  if (weighted_ || !table.empty())
    AddMetric(result, "", "raw_score", score_, kHigher).set_floor(chance_);
  if (table.empty()) return;
  v1::Metric& iq = AddMetric(result, "", "iq", LookUp(table, score_), kHigher);
  iq.set_floor(LookUp(table, chance_));
  iq.set_headline(true);
}

}  // namespace erode
