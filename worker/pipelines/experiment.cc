#include "worker/pipelines/experiment.h"

#include <algorithm>

#include "common/status.h"
#include "worker/models/trained_model.h"

namespace erode {
namespace {

// Adds to a `damage` result that of the damage under which the model was trained. A later step of a
// course tells only of itself.
void AddEarlierDamage(const v1::Result& noise, const v1::Damage& point, v1::Result& landed) {
  for (int i = 0; point.steps_landed() == 0 && i < noise.metrics_size(); ++i) {
    v1::Metric& metric = *landed.mutable_metrics(i);
    // Both act on the same layers, so the larger count is that of the weights which they reach.
    const double earlier = noise.metrics(i).value();
    if (metric.name().starts_with("weights_")) {
      metric.set_value(std::max(metric.value(), earlier));
    } else if (metric.value() == 0) {
      metric.set_value(earlier);
    }
  }
  if (!noise.undefined_reason().empty()) landed.set_undefined_reason(noise.undefined_reason());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Experiment>> Experiment::Load(v1::Study study) {
  std::unique_ptr<Experiment> experiment(new Experiment(std::move(study)));
  const TreeOptions options{.share_prefixes = experiment->study_.share_prefixes()};
  for (const v1::PreparedEvaluation& prepared : experiment->study_.evaluations()) {
    ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(prepared.kind()));
    experiment->evaluators_.push_back(pipeline->load(prepared, options));
  }
  return experiment;
}

absl::StatusOr<v1::Outcome> Experiment::Run(Subject& subject, const v1::Damage& point,
                                            absl::Span<const int32_t> wanted) const {
  ERODE_ASSIGN_OR_RETURN(const Damage damage,
                         Damage::Resolve(point, subject.model(), study_.source()));
  v1::Result landed = damage.Report(subject.Apply(damage), subject.dtype());
  const auto* trained = dynamic_cast<const TrainedModel*>(&subject.model());
  if (trained != nullptr) AddEarlierDamage(trained->stored().noise(), point, landed);
  v1::Outcome outcome;
  for (const int32_t position : wanted) {
    v1::Result& result = (*outcome.mutable_results())[position];
    if (position == 0) {
      result = landed;
    } else if (trained != nullptr && position > std::ssize(evaluators_)) {
      result = trained->stored().history();
    } else if (!landed.undefined_reason().empty()) {
      result.set_undefined_reason(landed.undefined_reason());
    } else {
      ERODE_ASSIGN_OR_RETURN(result, evaluators_.at(position - 1)->Evaluate(subject));
    }
  }
  ERODE_RETURN_IF_ERROR(subject.model().CheckUntouched());
  return outcome;
}

}  // namespace erode
