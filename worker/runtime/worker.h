#pragma once

#include <memory>

#include <absl/status/status.h>

#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/laboratory.h"
#include "worker/runtime/lease_keeper.h"
#include "worker/runtime/metrics.h"

namespace erode {

// The lease loop: claim a shard, do its tasks, record each, and again.
class Worker {
 public:
  // With a `sweep_id` other than 0, it takes only that sweep's tasks.
  Worker(const std::shared_ptr<grpc::Channel>& channel, const EngineOptions& options,
         int64_t sweep_id);

  // Works until Stop, or until the coordinator refuses it.
  absl::Status Run();

  // Hands back the current lease and takes no other. The process may exit as soon as this returns.
  // Thread-safe.
  void Stop() { keeper_.Close(); }

  std::shared_ptr<WorkerMetrics> metrics() const { return metrics_; }

 private:
  absl::Status Plan(const v1::Lease& lease);
  absl::Status Train(const v1::Lease& lease);
  void RunShard(const v1::Lease& lease);
  void Record(const v1::Lease& lease, v1::RecordOutcomesRequest& finished);
  void Fail(const v1::Lease& lease, int64_t task_id, const absl::Status& error,
            bool bad_input = false);

  v1::ClaimRequest profile_;
  EngineProgress progress_;
  CoordinatorLink link_;
  LeaseKeeper keeper_{link_, progress_.abandon};
  Laboratory laboratory_;
  std::shared_ptr<WorkerMetrics> metrics_ = std::make_shared<WorkerMetrics>(progress_);
};

}  // namespace erode
