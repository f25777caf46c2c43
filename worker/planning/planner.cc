#include "worker/planning/planner.h"

#include <absl/container/flat_hash_set.h>

#include "common/files.h"
#include "common/sha256.h"
#include "common/spec/check.h"
#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/damage.h"
#include "worker/models/dtype.h"
#include "worker/models/model_folder.h"
#include "worker/pipelines/experiment.h"

namespace erode {
namespace {

// A layer subset with `each` expanded, and where it stands in the spec.
struct Subset {
  v1::LayerSubset layers;
  std::string path;
};

std::vector<Subset> ListSubsets(const v1::Grid& grid, const Anatomy& anatomy) {
  auto given = grid.layers();
  if (given.empty() && !grid.method().empty()) given.Add()->add_selectors("all");
  std::vector<Subset> subsets;
  absl::flat_hash_set<std::string> labels;
  for (int i = 0; i < given.size(); ++i) {
    for (v1::LayerSubset& layers : ExpandEach(given[i], anatomy)) {
      if (!labels.insert(SubsetLabel(layers)).second) continue;
      subsets.push_back({std::move(layers), ElementPath("grid.layers", i)});
    }
  }
  return subsets;
}

// Adds the runs of one model to a plan.
class ModelPlanner {
 public:
  ModelPlanner(const v1::SweepSpec& spec, const PlanningHost& host, const ModelFolder& model,
               const std::string& label, v1::Plan& plan)
      : spec_(spec), host_(host), model_(model), label_(label), plan_(plan) {}

  absl::Status Plan(const LocatedModel& located, const Tokenizer& tokenizer) {
    const std::vector<Subset> subsets = ListSubsets(spec_.grid(), model_.anatomy());
    ERODE_RETURN_IF_ERROR(
        CheckRunCount(plan_.tasks_size() + 1 +
                      (CountRunsPerSubset(spec_.grid()) * static_cast<double>(subsets.size()))));
    v1::PlanReport::Model& report = *plan_.mutable_report()->add_models();
    for (const Subset& subset : subsets) {
      ERODE_ASSIGN_OR_RETURN(const Selection selection,
                             At(subset.path, Select(subset.layers, model_.anatomy(), label_)));
      v1::PlanReport::Layers& layers = *report.add_layers();
      layers.set_label(SubsetLabel(subset.layers));
      for (const std::string& line : Describe(selection, model_.anatomy()))
        layers.add_tensors(line);
    }
    ERODE_RETURN_IF_ERROR(PrepareStudy(located, tokenizer));
    report.set_label(label_);
    report.set_revision(located.revision);
    report.set_fingerprint(model_.fingerprint());
    report.set_dtype(TraitsOf(spec_.dtype()).spec_name);
    report.set_device_kind(host_.device_kind);
    report.mutable_start_tokens()->Assign(tokenizer.prefix().begin(), tokenizer.prefix().end());
    report.set_results_version(kResultsVersion);

    ERODE_RETURN_IF_ERROR(AddRuns({}, {}));
    // Subsets are outermost, so that neighbouring runs share their cached activations.
    for (const Subset& subset : subsets) {
      for (const v1::Method& method : spec_.grid().method()) {
        ERODE_RETURN_IF_ERROR(At(subset.path, AddRuns(method, subset.layers)));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status PrepareStudy(const LocatedModel& located, const Tokenizer& tokenizer) {
    v1::Study study;
    study.set_source(located.pinned_source);
    study.set_fingerprint(model_.fingerprint());
    study.set_dtype(spec_.dtype() == v1::DTYPE_UNSPECIFIED ? v1::DTYPE_FP32 : spec_.dtype());
    study.set_share_prefixes(!spec_.has_share_prefixes() || spec_.share_prefixes());
    study.set_results_version(kResultsVersion);
    model_key_ = ModelKey(study);
    slots_ = {{"damage", "damage"}};
    const std::vector<std::string> names = EvaluationNames(spec_);
    for (int i = 0; i < spec_.evaluate_size(); ++i) {
      const Field& kind = *KindOf(spec_.evaluate(i));
      ERODE_ASSIGN_OR_RETURN(const Pipeline* pipeline, FindPipeline(kind.name()));
      const PrepareContext context{FieldPath(ElementPath("evaluate", i), kind), host_.inputs,
                                   tokenizer, model_.config(), model_.path()};
      v1::PreparedEvaluation& prepared = *study.add_evaluations();
      ERODE_ASSIGN_OR_RETURN(prepared, pipeline->prepare(spec_.evaluate(i), context));
      prepared.set_kind(kind.name());
      slots_.emplace_back(names[i],
                          Sha256Hex(absl::StrCat("share_prefixes ", study.share_prefixes(), "\n",
                                                 CanonicalText(prepared))));
    }
    ERODE_ASSIGN_OR_RETURN(study_digest_, host_.store_blob(study.SerializeAsString()));
    plan_.add_blobs(study_digest_);
    return absl::OkStatus();
  }

  // One run for each dose, step and seed.
  absl::Status AddRuns(const v1::Method& method, const v1::LayerSubset& layers) {
    v1::RunPlan run;
    run.set_study(study_digest_);
    v1::Damage& point = *run.mutable_damage();
    *point.mutable_method() = method;
    *point.mutable_layers() = layers;
    ERODE_ASSIGN_OR_RETURN(const Damage damage, Damage::Resolve(point, model_, label_));
    const std::string common =
        Sha256Hex(absl::StrCat("version ", kResultsVersion, "\nmodel ", model_key_, "\ndevice ",
                               host_.device_kind, "\n", damage.DescribeTargets()));
    v1::NewTask task;
    task.set_kind(v1::TASK_KIND_RUN);
    task.set_model_key(model_key_);
    task.set_group_key(absl::StrCat(plan_.report().models_size(), "/", damage.FirstDamagedBlock()));
    auto& axes = *task.mutable_axes();
    axes["model"] = label_;
    axes["method"] = MethodLabel(method);
    if (!layers.selectors().empty()) axes["layers"] = SubsetLabel(layers);

    const bool random = IsRandom(method);
    const std::vector<uint32_t> seeds = random ? SeedsOf(spec_.grid()) : std::vector<uint32_t>{0};
    for (const auto& [doses, step] : DosesOf(method, spec_.grid())) {
      std::string dosed = absl::StrCat(common, "\nstep ", step);
      point.set_step(step);
      if (step > 0) axes["step"] = absl::StrCat(step);
      for (const auto& [axis, dose] : doses) {
        (*point.mutable_doses())[axis] = dose;
        axes[axis] = FormatNumber(dose);
        absl::StrAppend(&dosed, "\n", axis, " ", axes[axis]);
      }
      for (const uint32_t seed : seeds) {
        point.set_seed(seed);
        if (random) axes["seed"] = absl::StrCat(seed);
        v1::NewTask& added = *plan_.add_tasks() = task;
        added.set_payload(run.SerializeAsString());
        for (const auto& [name, inputs] : slots_) {
          v1::NewTask::Slot& slot = *added.add_results();
          slot.set_evaluation(name);
          slot.set_key(Sha256Hex(absl::StrCat(dosed, "\nseed ", seed, "\nevaluation ", inputs)));
        }
      }
    }
    return absl::OkStatus();
  }

  const v1::SweepSpec& spec_;
  const PlanningHost& host_;
  const ModelFolder& model_;
  const std::string& label_;
  v1::Plan& plan_;
  std::string model_key_;
  std::string study_digest_;
  // For each result of a run: its name, and a hash of what it evaluates.
  std::vector<std::pair<std::string, std::string>> slots_;
};

absl::StatusOr<Tokenizer> LoadTokenizer(const ModelFolder& model) {
  ERODE_ASSIGN_OR_RETURN(const std::string json, ReadFile(model.path() / "tokenizer.json"));
  ERODE_RETURN_IF_ERROR(model.CheckUntouched());
  return Tokenizer::Parse(json);
}

}  // namespace

absl::StatusOr<v1::Plan> PlanSweep(const v1::SweepSpec& spec, const PlanningHost& host) {
  ERODE_RETURN_IF_ERROR(CheckSpec(spec));
  v1::Plan plan;
  plan.set_results_version(kResultsVersion);
  plan.set_device_kind(host.device_kind);
  for (int i = 0; i < spec.model_size(); ++i) {
    const std::string path = ElementPath("model", i);
    ERODE_ASSIGN_OR_RETURN(const LocatedModel located,
                           At(path, host.locate_model(spec.model(i).source())));
    ERODE_ASSIGN_OR_RETURN(const ModelFolder model, At(path, ModelFolder::Open(located.folder)));
    ERODE_ASSIGN_OR_RETURN(const Tokenizer tokenizer, At(path, LoadTokenizer(model)));
    ERODE_RETURN_IF_ERROR(
        ModelPlanner(spec, host, model, ModelLabel(spec.model(i)), plan).Plan(located, tokenizer));
  }
  return plan;
}

std::string ModelKey(const v1::Study& study) {
  return absl::StrCat(study.fingerprint(), "/", TraitsOf(study.dtype()).spec_name);
}

}  // namespace erode
