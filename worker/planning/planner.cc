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

// A spec's models are all planned in one way: either workers train them or they do not.
absl::Status CheckKinds(const v1::SweepSpec& spec) {
  const auto kind = [](const v1::Model& model) {
    return absl::StrCat(ModelLabel(model), " is a ",
                        model.has_train() ? "classifier" : "language model");
  };
  for (int i = 1; i < spec.model_size(); ++i) {
    if (spec.model(i).has_train() == spec.model(0).has_train()) continue;
    return BadInput(ElementPath("model", i), ": ", kind(spec.model(i)), ", and ",
                    kind(spec.model(0)), "; give each kind a sweep of its own");
  }
  return absl::OkStatus();
}

absl::Status CheckPairing(const v1::Model& model, const v1::Evaluation& evaluation, int index) {
  const Field& kind = *KindOf(evaluation);
  ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(kind.name()));
  if (model.has_train() ? pipeline->prepare_trained != nullptr : pipeline->prepare != nullptr) {
    return absl::OkStatus();
  }
  const std::string path = FieldPath(ElementPath("evaluate", index), kind);
  return model.has_train()
             ? BadInput(path, ": is for language models, and ", ModelLabel(model),
                        " is a classifier; use classification")
             : BadInput(path, ": is for classifiers such as `architecture: text_cnn`, and ",
                        ModelLabel(model), " has no `train`. A pretrained image model needs ",
                        "`train: {images: FOLDER}`, with `epochs: 0` to study it as it is");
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
  ERODE_RETURN_IF_ERROR(CheckKinds(spec));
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
