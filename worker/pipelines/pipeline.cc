#include "worker/pipelines/pipeline.h"

#include <array>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr std::array kPipelines = {
    &kBattery, &kClassification, &kGeneration, &kGeometry, &kPerplexity,
};

}  // namespace

absl::StatusOr<const Pipeline*> FindPipeline(std::string_view kind) {
  const auto* found = std::ranges::find(kPipelines, kind, &Pipeline::kind);
  if (found != kPipelines.end()) return *found;
  return absl::UnimplementedError(absl::StrCat("this worker has no evaluation ", Quoted(kind)));
}

absl::StatusOr<std::vector<int32_t>> PrepareContext::Encode(std::string_view text) const {
  ERODE_ASSIGN_OR_RETURN(std::vector<int32_t> ids, tokenizer.Encode(text));
  ids.insert(ids.begin(), tokenizer.prefix().begin(), tokenizer.prefix().end());
  ERODE_RETURN_IF_ERROR(CheckTokens(ids));
  return ids;
}

absl::Status PrepareContext::CheckTokens(absl::Span<const int32_t> ids) const {
  for (const int32_t id : ids) {
    if (id < config.vocabulary) continue;
    return BadInput("the tokenizer gives token ", id, ", and the model has only ",
                    config.vocabulary);
  }
  return absl::OkStatus();
}

v1::Metric& AddMetric(v1::Result& result, std::string_view scope, std::string_view name,
                      double value, v1::Metric::Direction direction) {
  v1::Metric& metric = *result.add_metrics();
  metric.set_scope(scope);
  metric.set_name(name);
  metric.set_value(value);
  metric.set_direction(direction);
  return metric;
}

v1::Table::Column& AddColumn(v1::Table& table, std::string_view name) {
  v1::Table::Column& column = *table.add_columns();
  column.set_name(name);
  return column;
}

}  // namespace erode
