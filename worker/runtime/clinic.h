#pragma once

#include <atomic>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "erode/v1/training.pb.h"
#include "worker/pipelines/engine.h"
#include "worker/runtime/coordinator_link.h"
#include "worker/runtime/model_source.h"

namespace erode {

class RetrainingPool;

// Does the train tasks that retrain, keeping the latest pool of images for the next. Not
// thread-safe. LibTorch's exceptions pass through.
class Clinic {
 public:
  // `link` and `abandon` must outlive it.
  Clinic(EngineOptions options, CoordinatorLink& link, const std::atomic<bool>& abandon,
         ReportActivity report);
  ~Clinic();

  // `plan` is that of the lease's task. Fails with kCancelled once `abandon` is set.
  absl::StatusOr<v1::StoredModel> Treat(const v1::Lease& lease, const v1::RetrainPlan& plan);

  void Unload();

 private:
  const EngineOptions options_;
  CoordinatorLink& link_;
  const std::atomic<bool>& abandon_;
  const ReportActivity report_;
  // The owner, and the digests of the images and the intact model.
  std::string pool_origin_;
  std::unique_ptr<RetrainingPool> pool_;
};

// The digest of the weights that the retraining before this task gave.
absl::StatusOr<std::string> FindRetrained(CoordinatorLink& link, int64_t task_id);

}  // namespace erode
