#include "worker/runtime/train_task.h"

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/pipelines/architecture.h"
#include "worker/training/trainer.h"

namespace erode {
namespace {

template <typename T>
absl::StatusOr<T> Fetch(CoordinatorLink& link, const std::string& digest) {
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, link.Download(digest));
  return ParseWhole<T>(bytes);
}

}  // namespace

absl::StatusOr<v1::Outcome> DoTrainTask(int64_t lease_id, const v1::Task& task,
                                        CoordinatorLink& link, const std::atomic<bool>& abandon,
                                        const ReportActivity& report) {
  const absl::Time start = absl::Now();
  ERODE_ASSIGN_OR_RETURN(const auto plan, ParseWhole<v1::TrainPlan>(task.payload()));
  ERODE_ASSIGN_OR_RETURN(const auto dataset, Fetch<v1::Dataset>(link, plan.dataset()));
  v1::TrainingState state;
  if (!task.saved_state().empty()) {
    ERODE_ASSIGN_OR_RETURN(state, Fetch<v1::TrainingState>(link, task.saved_state()));
    LOG(INFO) << "task " << task.id() << " resumes after epoch " << state.epochs();
  }
  const auto note = [&](std::string_view progress) {
    report(progress);
    return abandon ? absl::CancelledError("the training was abandoned") : absl::OkStatus();
  };
  const auto save = [&](const v1::TrainingState& reached) {
    // A state that is not kept costs only time, and only after a kill.
    const absl::Status saved = link.SaveState(lease_id, task.id(), reached.SerializeAsString());
    LOG_IF(WARNING, !saved.ok()) << "task " << task.id() << " could not save its state: " << saved;
    LOG_IF(INFO, saved.ok()) << "task " << task.id() << " saved epoch " << reached.epochs();
  };
  const auto learner = ArchitectureOf(plan.model()).learner(plan.model(), dataset);
  ERODE_ASSIGN_OR_RETURN(v1::StoredModel model,
                         Train(plan, *learner, std::move(state), {note, save}));
  *model.mutable_vocabulary() = dataset.vocabulary();
  v1::Outcome outcome;
  ERODE_ASSIGN_OR_RETURN(*(*outcome.mutable_results())[0].mutable_blob(),
                         link.Upload(model.SerializeAsString()));
  outcome.set_task_id(task.id());
  outcome.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  return outcome;
}

}  // namespace erode
