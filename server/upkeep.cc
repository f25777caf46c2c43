#include "server/upkeep.h"

#include <absl/log/log.h>

#include "common/status.h"
#include "server/store/drift.h"
#include "server/store/sweep_deletion.h"
#include "server/store/sweep_summary.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

absl::Status ExpireLeases(Coordinator& coordinator) {
  ERODE_ASSIGN_OR_RETURN(const LeaseQueue::Expired expired, coordinator.queue.Expire());
  coordinator.metrics->CountRetried(expired.retried);
  coordinator.metrics->CountFailed(expired.failed);
  return absl::OkStatus();
}

absl::Status TendQueue(Coordinator& coordinator) {
  ERODE_ASSIGN_OR_RETURN(const bool has_work, coordinator.dispatcher.HasWork());
  if (has_work) coordinator.work.Notify();
  return FoldTallies(coordinator.database);
}

absl::Status Tidy(Coordinator& coordinator) {
  absl::Status status = DeleteOldDryRuns(coordinator.database);
  status.Update(coordinator.blobs.DeleteAbandoned());
  status.Update(ForgetOldWorkers(coordinator.database));
  return status;
}

}  // namespace

Upkeep::Upkeep(Coordinator& coordinator, grpc::HealthCheckServiceInterface& health) {
  const absl::Duration tick =
      std::min(coordinator.queue.options().duration / 10, absl::Milliseconds(500));
  Repeat(tick, [&] { return TendQueue(coordinator); });
  Repeat(tick, [&] {
    absl::Status status = ExpireLeases(coordinator);
    health.SetServingStatus(status.ok());
    return status;
  });
  Repeat(absl::Seconds(1), [&] { return coordinator.schedules.FireDue(); });
  Repeat(absl::Seconds(1), [&] { return MeasureDrifts(coordinator.database); });
  Repeat(absl::Minutes(10), [&] { return Tidy(coordinator); });
}

void Upkeep::Repeat(absl::Duration interval, std::function<absl::Status()> chore) {
  threads_.emplace_back([this, interval, chore = std::move(chore)] {
    do {
      const absl::Status status = chore();
      LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 30) << status;
    } while (!stopping_.WaitForNotificationWithTimeout(interval));
  });
}

}  // namespace erode
