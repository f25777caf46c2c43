#include "worker/planning/planner.h"

#include "common/files.h"
#include "common/spec/check.h"
#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/models/dtype.h"
#include "worker/models/model_folder.h"
#include "worker/pipelines/experiment.h"
#include "worker/planning/run_list.h"
#include "worker/planning/training_planner.h"

namespace erode {
namespace {

// No evaluation suits both kinds of model, so after this a spec's models are all of one kind.
absl::Status CheckPairing(const v1::Model& model, const v1::Evaluation& evaluation, int index) {
  const Field& kind = *KindOf(evaluation);
  ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(kind.name()));
  if (model.has_train() == (pipeline->prepare_trained != nullptr)) return absl::OkStatus();
  const std::string path = FieldPath(ElementPath("evaluate", index), kind);
  return model.has_train()
             ? BadInput(path, ": is for language models, and ", ModelLabel(model),
                        " is a classifier; use classification")
             : BadInput(path, ": is for classifiers such as `architecture: text_cnn`, and ",
                        ModelLabel(model), " is a language model");
}

absl::StatusOr<Tokenizer> LoadTokenizer(const ModelFolder& model) {
  ERODE_ASSIGN_OR_RETURN(const std::string json, ReadFile(model.path() / "tokenizer.json"));
  ERODE_RETURN_IF_ERROR(model.CheckUntouched());
  return Tokenizer::Parse(json);
}

absl::Status PlanLanguageModel(const v1::SweepSpec& spec, int index, const PlanningHost& host,
                               v1::Plan& plan) {
  const std::string path = ElementPath("model", index);
  ERODE_ASSIGN_OR_RETURN(const LocatedModel located,
                         At(path, host.locate_model(spec.model(index).source())));
  ERODE_ASSIGN_OR_RETURN(const ModelFolder model, At(path, ModelFolder::Open(located.folder)));
  ERODE_ASSIGN_OR_RETURN(const Tokenizer tokenizer, At(path, LoadTokenizer(model)));
  ERODE_ASSIGN_OR_RETURN(const auto grid,
                         ModelGrid::Resolve(spec.grid(), model, ModelLabel(spec.model(index))));
  ERODE_RETURN_IF_ERROR(CheckRunCount(plan.tasks_size() + grid.CountPoints()));

  const auto prepare = [&](const v1::Evaluation& evaluation, const Pipeline& pipeline,
                           const std::string& place) {
    return pipeline.prepare(
        evaluation, {place, host.inputs, tokenizer, model.config(), model.path(), model.anatomy()});
  };
  ERODE_ASSIGN_OR_RETURN(v1::Study study, PrepareStudy(spec, prepare));
  study.set_source(located.pinned_source);
  study.set_fingerprint(model.fingerprint());
  v1::PlanReport::Model& report = ReportModel(grid, study, plan);
  report.set_revision(located.revision);
  report.mutable_start_tokens()->Assign(tokenizer.prefix().begin(), tokenizer.prefix().end());

  ERODE_ASSIGN_OR_RETURN(RunList runs, RunList::Start(spec, study, host, plan));
  const int first_task = plan.tasks_size();
  std::set<int> first_damaged_blocks;
  ERODE_RETURN_IF_ERROR(grid.Visit([&](const GridPoint& point) {
    runs.Add(point);
    if (point.damage.method().erosions_size() > 0)
      first_damaged_blocks.insert(point.first_damaged_block);
    return absl::OkStatus();
  }));
  RecordEstimate(EstimateLanguageRun(study, model.config(), model.anatomy(), first_damaged_blocks,
                                     /*on_cpu=*/host.device_kind == "cpu"),
                 first_task, report, plan);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Plan> PlanSweep(const v1::SweepSpec& spec, std::string_view payload,
                                   const PlanningHost& host) {
  ERODE_RETURN_IF_ERROR(CheckSpec(spec));
  for (const v1::Model& model : spec.model()) {
    for (int i = 0; i < spec.evaluate_size(); ++i) {
      ERODE_RETURN_IF_ERROR(CheckPairing(model, spec.evaluate(i), i));
    }
  }
  v1::Plan plan;
  plan.set_results_version(kResultsVersion);
  plan.set_device_kind(host.device_kind);
  if (!payload.empty()) {
    ERODE_ASSIGN_OR_RETURN(const auto listing, ParseWhole<v1::RunListing>(payload));
    ERODE_RETURN_IF_ERROR(PlanTrainedRuns(spec, listing, host, plan));
  } else if (spec.model(0).has_train()) {
    ERODE_RETURN_IF_ERROR(PlanTrainings(spec, host, plan));
  } else {
    for (int i = 0; i < spec.model_size(); ++i) {
      ERODE_RETURN_IF_ERROR(PlanLanguageModel(spec, i, host, plan));
    }
  }
  return plan;
}

std::string ModelKey(const v1::Study& study) {
  return absl::StrCat(study.fingerprint(), "/", TraitsOf(study.dtype()).spec_name);
}

}  // namespace erode
