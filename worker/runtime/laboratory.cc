#include "worker/runtime/laboratory.h"

#include <absl/time/clock.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/language_subject.h"

namespace erode {

absl::Status Laboratory::Load(const v1::Lease& lease, const v1::Task& task) {
  ERODE_ASSIGN_OR_RETURN(plan_, ParseWhole<v1::RunPlan>(task.payload()));
  if (lease.owner() != owner_) Unload();
  owner_ = lease.owner();
  return experiment_ != nullptr && plan_.study() == study_digest_ ? absl::OkStatus()
                                                                  : LoadStudy(plan_.study());
}

absl::StatusOr<v1::Outcome> Laboratory::Run(const v1::Task& task) {
  const absl::Time start = absl::Now();
  ERODE_ASSIGN_OR_RETURN(v1::Outcome outcome,
                         experiment_->Run(*subject_, plan_.damage(), task.wanted_results()));
  outcome.set_task_id(task.id());
  outcome.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  return outcome;
}

absl::Status Laboratory::LoadStudy(const std::string& digest) {
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, download_(owner_, digest));
  ERODE_ASSIGN_OR_RETURN(v1::Study study, ParseWhole<v1::Study>(bytes));
  if (ModelKey(study) != model_key_ || !model_->CheckUntouched().ok()) {
    // First, so that two models are never in memory together.
    Unload();
    ERODE_RETURN_IF_ERROR(LoadModel(study));
    // The weights are first written here, so that no run's time includes it.
    ERODE_ASSIGN_OR_RETURN(const Damage none, Damage::Resolve({}, *model_, ""));
    subject_->Apply(none);
    model_key_ = ModelKey(study);
  }
  subject_->ForgetActivations();
  ERODE_ASSIGN_OR_RETURN(experiment_, Experiment::Load(std::move(study)));
  study_digest_ = digest;
  return absl::OkStatus();
}

absl::Status Laboratory::LoadModel(const v1::Study& study) {
  if (!study.trained().empty()) {
    ERODE_ASSIGN_OR_RETURN(auto trained,
                           OpenStudiedTraining(study, std::bind_front(download_, owner_)));
    subject_ = ArchitectureOf(trained->stored().model()).subject(*trained, options_, progress_);
    model_ = std::move(trained);
    return absl::OkStatus();
  }
  ERODE_ASSIGN_OR_RETURN(ModelFolder opened, OpenStudiedModel(study, report_));
  auto folder = std::make_unique<ModelFolder>(std::move(opened));
  subject_ = std::make_unique<LanguageSubject>(*folder, study.dtype(), options_, progress_);
  model_ = std::move(folder);
  return absl::OkStatus();
}

void Laboratory::Unload() {
  experiment_.reset();
  study_digest_.clear();
  subject_.reset();
  model_.reset();
  model_key_.clear();
}

}  // namespace erode
