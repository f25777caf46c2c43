#include "worker/pipelines/experiment.h"

#include "common/status.h"

namespace erode {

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
  const v1::Result landed = damage.Report(subject.Apply(damage), subject.dtype());
  v1::Outcome outcome;
  for (const int32_t position : wanted) {
    v1::Result& result = (*outcome.mutable_results())[position];
    if (position == 0) {
      result = landed;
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
