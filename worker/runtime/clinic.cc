#include "worker/runtime/clinic.h"

#include <absl/log/log.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "worker/models/devices.h"
#include "worker/pipelines/untrusted.h"
#include "worker/training/retraining.h"

namespace erode {

Clinic::Clinic(EngineOptions options, CoordinatorLink& link, const std::atomic<bool>& abandon,
               ReportActivity report)
    : options_(std::move(options)), link_(link), abandon_(abandon), report_(std::move(report)) {}

Clinic::~Clinic() = default;

absl::StatusOr<v1::StoredModel> Clinic::Treat(const v1::Lease& lease, const v1::RetrainPlan& plan) {
  ERODE_RETURN_IF_ERROR(CheckDamage(plan.damage()));
  const std::string origin = absl::StrCat(lease.owner(), "\n", plan.images(), "\n", plan.intact());
  const DownloadBlob download = std::bind_front(&CoordinatorLink::Download, &link_, lease.owner());
  if (origin != pool_origin_) {
    Unload();
    ERODE_ASSIGN_OR_RETURN(const std::string blob, download(plan.images()));
    ERODE_ASSIGN_OR_RETURN(auto sets, ParseWhole<v1::ImageSets>(blob));
    pool_ = std::make_unique<RetrainingPool>(
        std::move(sets), std::bind_front(FetchTrainedModel, plan.intact(), download),
        DevicesOf(options_.device).front());
    pool_origin_ = origin;
  }
  std::string digest = plan.intact();
  if (plan.damage().steps_landed() > 0) {
    ERODE_ASSIGN_OR_RETURN(digest, FindRetrained(link_, lease.tasks(0).id()));
  }
  ERODE_ASSIGN_OR_RETURN(const auto start, FetchTrainedModel(digest, download));
  LOG(INFO) << "task " << lease.tasks(0).id() << " retrains at step " << plan.damage().step();
  return Retrain(plan, *start, *pool_, [&](std::string_view progress) {
    report_(progress);
    return abandon_ ? absl::CancelledError("the retraining was abandoned") : absl::OkStatus();
  });
}

void Clinic::Unload() {
  pool_origin_.clear();
  pool_.reset();
}

absl::StatusOr<std::string> FindRetrained(CoordinatorLink& link, int64_t task_id) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<v1::Run> earlier, link.Prerequisites(task_id));
  if (earlier.size() != 1 || earlier[0].results().empty() || earlier[0].results(0).blob().empty()) {
    return BadInput("the task follows no retraining");
  }
  return earlier[0].results(0).blob();
}

}  // namespace erode
