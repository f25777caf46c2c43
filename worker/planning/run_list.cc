#include "worker/planning/run_list.h"

#include <absl/container/flat_hash_set.h>

#include "common/sha256.h"
#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/damage.h"
#include "worker/models/dtype.h"
#include "worker/pipelines/experiment.h"

namespace erode {

absl::StatusOr<ModelGrid> ModelGrid::Resolve(const v1::Grid& grid, const Model& model,
                                             std::string label) {
  ModelGrid resolved(grid, model);
  const Anatomy& anatomy = model.anatomy();
  auto given = grid.layers();
  if (given.empty() && !grid.method().empty()) given.Add()->add_selectors("all");
  absl::flat_hash_set<std::string> labels;
  for (int i = 0; i < given.size(); ++i) {
    const std::string path = ElementPath("grid.layers", i);
    for (v1::LayerSubset& layers : ExpandEach(given[i], anatomy)) {
      if (!labels.insert(SubsetLabel(layers)).second) continue;
      ERODE_ASSIGN_OR_RETURN(const Selection selection, At(path, Select(layers, anatomy, label)));
      v1::PlanReport::Layers& reported = *resolved.report_.add_layers();
      reported.set_label(SubsetLabel(layers));
      for (const std::string& line : Describe(selection, anatomy)) reported.add_tensors(line);
      resolved.subsets_.push_back({std::move(layers), path});
    }
  }
  resolved.report_.set_label(std::move(label));
  return resolved;
}

double ModelGrid::CountPoints() const {
  return 1 + (CountRunsPerSubset(*grid_) * static_cast<double>(subsets_.size()));
}

absl::Status ModelGrid::Visit(absl::FunctionRef<absl::Status(const GridPoint&)> visit) const {
  ERODE_RETURN_IF_ERROR(VisitDoses({}, {}, visit));
  for (const Subset& subset : subsets_) {
    for (const v1::Method& method : grid_->method()) {
      ERODE_RETURN_IF_ERROR(VisitDoses(method, subset, visit));
    }
  }
  return absl::OkStatus();
}

absl::Status ModelGrid::VisitDoses(const v1::Method& method, const Subset& subset,
                                   absl::FunctionRef<absl::Status(const GridPoint&)> visit) const {
  GridPoint point;
  *point.damage.mutable_method() = method;
  *point.damage.mutable_layers() = subset.layers;
  ERODE_ASSIGN_OR_RETURN(const Damage damage,
                         At(subset.path, Damage::Resolve(point.damage, *model_, report_.label())));
  const std::string targets = Sha256Hex(damage.DescribeTargets());
  point.first_damaged_block = damage.FirstDamagedBlock();
  point.axes = {{"model", report_.label()}, {"method", MethodLabel(method)}};
  if (!subset.layers.selectors().empty()) point.axes["layers"] = SubsetLabel(subset.layers);

  const bool random = IsRandom(method);
  const std::vector<uint32_t> seeds = SeedsOf(random ? grid_->seeds() : v1::Seeds());
  for (const auto& [doses, step] : DosesOf(method, *grid_)) {
    std::string dosed = absl::StrCat(targets, "\nstep ", step);
    point.damage.set_step(step);
    if (step > 0) point.axes["step"] = absl::StrCat(step);
    for (const auto& [axis, dose] : doses) {
      (*point.damage.mutable_doses())[axis] = dose;
      point.axes[axis] = FormatNumber(dose);
      absl::StrAppend(&dosed, "\n", axis, " ", point.axes[axis]);
    }
    for (const uint32_t seed : seeds) {
      point.damage.set_seed(seed);
      if (random) point.axes["seed"] = absl::StrCat(seed);
      point.identity = absl::StrCat(dosed, "\nseed ", seed);
      ERODE_RETURN_IF_ERROR(visit(point));
    }
  }
  return absl::OkStatus();
}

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
  v1::RunPlan run;
  run.set_study(study_digest_);
  *run.mutable_damage() = point.damage;
  v1::NewTask& task = *plan_->add_tasks();
  task.set_kind(v1::TASK_KIND_RUN);
  task.set_payload(run.SerializeAsString());
  task.mutable_axes()->insert(point.axes.begin(), point.axes.end());
  task.set_model_key(model_key_);
  task.set_group_key(absl::StrCat(study_digest_.substr(0, 16), "/", point.first_damaged_block));
  const std::string common = absl::StrCat("version ", kResultsVersion, "\nmodel ", model_key_,
                                          "\ndevice ", plan_->device_kind(), "\n", point.identity);
  const auto add = [&](std::string_view name, std::string_view inputs) {
    v1::NewTask::Slot& slot = *task.add_results();
    slot.set_evaluation(name);
    slot.set_key(Sha256Hex(absl::StrCat(common, "\nevaluation ", inputs)));
  };
  for (const auto& [name, inputs] : slots_) add(name, inputs);
  if (training) add("training", "training");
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
