#pragma once

#include <string>
#include <vector>

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>
#include <grpcpp/client_context.h>

#include "erode/v1/worker_service.pb.h"
#include "worker/runtime/dialer.h"

namespace erode {

// A worker's calls to the coordinators. Thread-safe. Unless it says otherwise, a call is sent again
// for as long as they or their database are away, so an outage loses no finished work. A call that
// hangs is given up and sent again, to the next coordinator if there is one.
class CoordinatorLink {
 public:
  explicit CoordinatorLink(Dialer& dialer) : dialer_(dialer) {}

  // Is tried once, and waits a few seconds for a task. Whatever may pass is kUnavailable.
  absl::StatusOr<v1::ClaimResponse> Claim(const v1::ClaimRequest& request);

  // Ends the Claim under way, and makes it and all later ones fail with kCancelled.
  void StopClaiming();

  // These are tried only briefly: the lease's expiry covers their loss.
  absl::StatusOr<bool> Heartbeat(int64_t lease_id, const std::string& activity);
  absl::Status Release(int64_t lease_id);
  absl::Status Leave(const std::string& worker, const std::string& fault);

  // Whether some worker is planning the sweep or training for it, so that runs are to come. True
  // in an outage, and false if the coordinator refuses to say.
  bool IsBeingPrepared(int64_t sweep_id);

  absl::Status RecordPlan(int64_t task_id, v1::Plan plan);
  absl::Status RecordOutcomes(const v1::RecordOutcomesRequest& request);
  absl::Status ReportFailure(const v1::ReportFailureRequest& request);

  // Uploads `state`, and makes it the one from which the lease's task resumes.
  absl::Status SaveState(const v1::Lease& lease, const std::string& state);

  absl::StatusOr<std::vector<v1::Run>> Prerequisites(int64_t task_id);

  absl::StatusOr<std::string> Upload(const std::string& owner, const std::string& content);
  absl::StatusOr<std::string> Download(const std::string& owner, const std::string& digest);

 private:
  Dialer& dialer_;
  absl::Mutex mutex_;
  grpc::ClientContext* claim_ ABSL_GUARDED_BY(mutex_) = nullptr;
  int claims_timed_out_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace erode
