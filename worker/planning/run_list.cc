#include "worker/planning/run_list.h"

#include "common/sha256.h"
#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/models/dtype.h"
#include "worker/pipelines/experiment.h"

namespace erode {

absl::StatusOr<v1::Study> PrepareStudy(
    const v1::SweepSpec& spec,
    absl::FunctionRef<absl::StatusOr<v1::PreparedEvaluation>(const v1::Evaluation&, const Pipeline&,
                                                             const std::string& path)>
        prepare) {
  v1::Study study;
  study.set_dtype(spec.dtype() == v1::DTYPE_UNSPECIFIED ? v1::DTYPE_FP32 : spec.dtype());
  study.set_share_prefixes(!spec.has_share_prefixes() || spec.share_prefixes());
  study.set_results_version(kResultsVersion);
  for (int i = 0; i < spec.evaluate_size(); ++i) {
    const Field& kind = *KindOf(spec.evaluate(i));
    ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(kind.name()));
    v1::PreparedEvaluation& prepared = *study.add_evaluations();
    ERODE_ASSIGN_OR_RETURN(prepared, prepare(spec.evaluate(i), *pipeline,
                                             FieldPath(ElementPath("evaluate", i), kind)));
    prepared.set_kind(kind.name());
  }
  return study;
}

absl::StatusOr<RunList> RunList::Start(const v1::SweepSpec& spec, const v1::Study& study,
                                       const PlanningHost& host, v1::Plan& plan) {
  RunList list(plan);
  ERODE_ASSIGN_OR_RETURN(list.study_digest_, host.store_blob(study.SerializeAsString()));
  plan.add_blobs(list.study_digest_);
  list.model_key_ = ModelKey(study);
  list.trained_ = study.trained();
  list.images_ = study.retraining_images();
  list.slots_ = {{"damage", "damage"}};
  const std::vector<std::string> names = EvaluationNames(spec);
  for (int i = 0; const v1::PreparedEvaluation& prepared : study.evaluations()) {
    list.slots_.emplace_back(names[i++],
                             Sha256Hex(absl::StrCat("share_prefixes ", study.share_prefixes(), "\n",
                                                    prepared.SerializeAsString())));
  }
  return list;
}

void RunList::Add(const GridPoint& point, bool training) {
  if (point.retraining.has_value()) AddRetraining(point, *point.retraining);
  const std::string& weights = point.retraining.has_value() ? point.identity : point.after;
  v1::RunPlan run;
  run.set_study(study_digest_);
  *run.mutable_damage() = point.damage;
  run.set_retrained(!weights.empty());
  v1::NewTask& task = *plan_->add_tasks();
  task.set_kind(v1::TASK_KIND_RUN);
  task.set_payload(run.SerializeAsString());
  task.mutable_axes()->insert(point.axes.begin(), point.axes.end());
  task.set_model_key(model_key_);
  if (run.retrained()) task.add_prerequisites(retrainings_.at(weights));
  task.set_group_key(absl::StrCat(study_digest_.substr(0, 16), "/",
                                  run.retrained() ? absl::StrCat("after ", task.prerequisites(0))
                                                  : absl::StrCat(point.first_damaged_block)));
  const auto add = [&](std::string_view name, std::string_view inputs) {
    v1::NewTask::Slot& slot = *task.add_results();
    slot.set_evaluation(name);
    slot.set_key(KeyOf(point, inputs));
  };
  for (const auto& [name, inputs] : slots_) add(name, inputs);
  if (point.retraining.has_value()) {
    add("retraining", "retraining");
  } else if (training) {
    add("training", "training");
  }
}

std::string RunList::KeyOf(const GridPoint& point, std::string_view evaluation) const {
  const bool retrained = point.retraining.has_value() || !point.after.empty();
  return Sha256Hex(absl::StrCat(
      "version ", kResultsVersion, "\nmodel ", model_key_, "\ndevice ", plan_->device_kind(), "\n",
      point.identity, retrained ? "\nimages " + images_ : "", "\nevaluation ", evaluation));
}

void RunList::AddRetraining(const GridPoint& point, v1::RetrainPlan retraining) {
  if (!retrainings_.try_emplace(point.identity, plan_->tasks_size()).second) return;
  retraining.set_intact(trained_);
  retraining.set_images(images_);
  v1::TrainPlan payload;
  *payload.mutable_retraining() = std::move(retraining);
  v1::NewTask& task = *plan_->add_tasks();
  task.set_kind(v1::TASK_KIND_TRAIN);
  task.set_payload(payload.SerializeAsString());
  task.set_model_key(model_key_);
  if (!point.after.empty()) task.add_prerequisites(retrainings_.at(point.after));
  v1::NewTask::Slot& slot = *task.add_results();
  slot.set_evaluation("model");
  slot.set_key(KeyOf(point, "model"));
  // An extension knows the task by this.
  (*task.mutable_axes())["key"] = slot.key();
}

void RecordEstimate(const RunEstimate& estimate, int first_task, v1::PlanReport::Model& report,
                    v1::Plan& plan) {
  report.set_memory_bytes(estimate.memory_bytes);
  report.set_run_operations(estimate.operations);
  for (int task = first_task; task < plan.tasks_size(); ++task) {
    plan.mutable_tasks(task)->set_memory_bytes(estimate.memory_bytes);
  }
}

v1::PlanReport::Model& ReportModel(const ModelGrid& grid, const v1::Study& study, v1::Plan& plan) {
  v1::PlanReport::Model& report = *plan.mutable_report()->add_models() = grid.report();
  report.set_fingerprint(study.fingerprint());
  report.set_dtype(TraitsOf(study.dtype()).spec_name);
  report.set_device_kind(plan.device_kind());
  report.set_results_version(kResultsVersion);
  return report;
}

}  // namespace erode
