#include "worker/runtime/train_task.h"

#include <absl/log/log.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/untrusted.h"
#include "worker/training/trainer.h"

namespace erode {
namespace {

template <typename T>
absl::StatusOr<T> Fetch(CoordinatorLink& link, const v1::Lease& lease, const std::string& digest) {
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, link.Download(lease.owner(), digest));
  return ParseWhole<T>(bytes);
}

}  // namespace

absl::StatusOr<v1::StoredModel> DoTrainTask(const v1::Lease& lease, const EngineOptions& engine,
                                            CoordinatorLink& link, const std::atomic<bool>& abandon,
                                            const ReportActivity& report) {
  const v1::Task& task = lease.tasks(0);
  ERODE_ASSIGN_OR_RETURN(const auto plan, ParseWhole<v1::TrainPlan>(task.payload()));
  ERODE_ASSIGN_OR_RETURN(const auto dataset, Fetch<v1::Dataset>(link, lease, plan.dataset()));
  ERODE_RETURN_IF_ERROR(CheckTraining(plan, dataset));
  v1::TrainingState state;
  if (!task.saved_state().empty()) {
    ERODE_ASSIGN_OR_RETURN(state, Fetch<v1::TrainingState>(link, lease, task.saved_state()));
    LOG(INFO) << "task " << task.id() << " resumes after epoch " << state.epochs();
  }
  const auto note = [&](std::string_view progress) {
    report(progress);
    return abandon ? absl::CancelledError("the training was abandoned") : absl::OkStatus();
  };
  const auto save = [&](const v1::TrainingState& reached) {
    // A state that is not kept costs only time, and only after a kill.
    const absl::Status saved = link.SaveState(lease, reached.SerializeAsString());
    LOG_IF(WARNING, !saved.ok()) << "task " << task.id() << " could not save its state: " << saved;
    LOG_IF(INFO, saved.ok()) << "task " << task.id() << " saved epoch " << reached.epochs();
  };
  const DownloadBlob download = std::bind_front(&CoordinatorLink::Download, &link, lease.owner());
  return TrainModel(plan, dataset, std::move(state), {note, save, download, engine.device});
}

}  // namespace erode
