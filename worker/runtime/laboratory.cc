#include "worker/runtime/laboratory.h"

#include <absl/time/clock.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/language_subject.h"
#include "worker/pipelines/untrusted.h"

namespace erode {

absl::Status Laboratory::Load(const v1::Lease& lease, const v1::Task& task) {
  ERODE_ASSIGN_OR_RETURN(plan_, ParseWhole<v1::RunPlan>(task.payload()));
  ERODE_RETURN_IF_ERROR(CheckDamage(plan_.damage()));
  if (lease.owner() != owner_ || !std::ranges::equal(lease.data_roots(), granted_)) {
    experiment_.reset();
    owner_ = lease.owner();
    granted_.assign(lease.data_roots().begin(), lease.data_roots().end());
  }
  const std::string earlier = std::exchange(retrained_, "");
  if (plan_.retrained()) {
    ERODE_ASSIGN_OR_RETURN(retrained_, find_retrained_(task.id()));
  }
  if (experiment_ == nullptr || plan_.study() != study_digest_) return LoadStudy(plan_.study());
  return retrained_ == earlier ? absl::OkStatus() : ProvideModel(experiment_->study());
}

absl::StatusOr<v1::Outcome> Laboratory::Run(const v1::Task& task) {
  const Confinement confined(&site_.roots);
  const absl::Time start = absl::Now();
  ERODE_ASSIGN_OR_RETURN(v1::Outcome outcome,
                         experiment_->Run(*subject_, plan_.damage(), task.wanted_results()));
  // This is how `erode checkpoint` finds the weights.
  if (outcome.results().contains(0)) outcome.mutable_results()->at(0).set_blob(retrained_);
  outcome.set_task_id(task.id());
  outcome.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  return outcome;
}

absl::Status Laboratory::LoadStudy(const std::string& digest) {
  experiment_.reset();
  ERODE_ASSIGN_OR_RETURN(v1::Study study, FetchStudy(digest, std::bind_front(download_, owner_)));
  ERODE_RETURN_IF_ERROR(ProvideModel(study));
  ERODE_ASSIGN_OR_RETURN(experiment_, Experiment::Load(std::move(study)));
  study_digest_ = digest;
  return absl::OkStatus();
}

absl::Status Laboratory::ProvideModel(const v1::Study& study) {
  site_ = {};
  const std::string& trained = retrained_.empty() ? study.trained() : retrained_;
  std::string origin = absl::StrCat("blob ", trained, " of ", owner_);
  if (trained.empty()) {
    ERODE_ASSIGN_OR_RETURN(site_, LocateModel(study.source(), DataRoots(granted_), report_));
    origin = site_.model.folder;
  }
  if (!IsResident(study, origin)) {
    // First, so that two models are never in memory together.
    UnloadModel();
    ERODE_RETURN_IF_ERROR(LoadModel(study, trained));
    // The weights are first written here, so that no run's time includes it.
    ERODE_ASSIGN_OR_RETURN(const Damage none, Damage::Resolve({}, *model_, ""));
    subject_->Apply(none);
    model_key_ = ModelKey(study);
    origin_ = std::move(origin);
  }
  ERODE_RETURN_IF_ERROR(CheckEvaluations(study, *model_));
  subject_->ForgetActivations();
  return absl::OkStatus();
}

// A study's fingerprint is only its author's word, so the owner must reach the very same files.
bool Laboratory::IsResident(const v1::Study& study, const std::string& origin) const {
  const Confinement confined(&site_.roots);
  return ModelKey(study) == model_key_ && origin == origin_ && model_->CheckUntouched().ok();
}

absl::Status Laboratory::LoadModel(const v1::Study& study, const std::string& trained) {
  if (!trained.empty()) {
    ERODE_ASSIGN_OR_RETURN(auto model,
                           FetchTrainedModel(trained, std::bind_front(download_, owner_)));
    subject_ = ArchitectureOf(model->stored().model()).subject(*model, options_, progress_);
    model_ = std::move(model);
    return absl::OkStatus();
  }
  ERODE_ASSIGN_OR_RETURN(ModelFolder opened, OpenStudiedModel(study, site_));
  auto folder = std::make_unique<ModelFolder>(std::move(opened));
  subject_ = std::make_unique<LanguageSubject>(*folder, study.dtype(), options_, progress_);
  model_ = std::move(folder);
  return absl::OkStatus();
}

void Laboratory::Unload() {
  experiment_.reset();
  study_digest_.clear();
  UnloadModel();
}

void Laboratory::UnloadModel() {
  subject_.reset();
  model_.reset();
  model_key_.clear();
}

}  // namespace erode
