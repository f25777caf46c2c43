#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include <absl/status/status.h>

#include "worker/runtime/clinic.h"
#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/laboratory.h"
#include "worker/runtime/lease_keeper.h"
#include "worker/runtime/metrics.h"
#include "worker/runtime/outbox.h"

namespace erode {

struct WorkerOptions {
  EngineOptions engine;
  // If it is not 0, only this sweep's tasks are taken.
  int64_t sweep_id = 0;
  // Only tasks that fit in this are taken.
  int64_t memory_bytes = 0;
  absl::Duration idle_limit = absl::InfiniteDuration();
  // Replaces the process with a new worker, and does not return. It is called on another thread,
  // after Leave, when the engine is stuck in a run.
  std::function<void()> restart;
};

// The lease loop: claim a shard, do its tasks, record each, and again.
class Worker {
 public:
  // The engine must be set up, and `dialer` must outlive it.
  Worker(Dialer& dialer, WorkerOptions options);

  // Works until Leave, the idle limit or the end of its sweep, and has then left. Fails with
  // kFailedPrecondition if it is broken or the coordinator refuses it.
  absl::Status Run();

  // Sends finished work, hands back the rest and takes no more. It does not wait for the engine,
  // and the process may exit as soon as it returns. Thread-safe.
  void Leave(const std::string& fault = "");

  std::shared_ptr<WorkerMetrics> metrics() const { return metrics_; }

 private:
  // Returns nullopt when it is time to go.
  absl::StatusOr<std::optional<v1::Lease>> AwaitLease();
  // Fails only if the worker is broken.
  absl::Status Do(const v1::Lease& lease, const v1::Task& task);
  // These fail with kCancelled if the task is abandoned.
  absl::Status Plan(const v1::Lease& lease);
  absl::Status Train(const v1::Lease& lease);
  absl::StatusOr<v1::StoredModel> MakeModel(const v1::Lease& lease);
  absl::Status RunTask(const v1::Lease& lease, const v1::Task& task);
  // Returns nullopt for a run that passed its time limit, which has then been reported.
  std::optional<absl::StatusOr<v1::Outcome>> RunInTime(const v1::Lease& lease,
                                                       const v1::Task& task);

  const WorkerOptions options_;
  v1::ClaimRequest profile_;
  EngineProgress progress_;
  CoordinatorLink link_;
  LeaseKeeper keeper_{link_, progress_.abandon};
  Outbox outbox_{link_};
  Laboratory laboratory_;
  Clinic clinic_;
  std::shared_ptr<WorkerMetrics> metrics_ = std::make_shared<WorkerMetrics>(progress_);
  std::once_flag left_;
};

}  // namespace erode
