#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "common/rpc/blobs.h"
#include "erode/v1/worker_service.grpc.pb.h"

namespace erode {

// A worker's calls to the coordinator. Thread-safe. Unless it says otherwise, a call is sent again
// for as long as the coordinator or its database is away, so an outage loses no finished work.
class CoordinatorLink {
 public:
  explicit CoordinatorLink(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(channel), blobs_(channel) {}

  // Returns nullopt if nothing became ready within a few seconds.
  absl::StatusOr<std::optional<v1::Lease>> Claim(const v1::ClaimRequest& request);

  // These two are tried once, briefly: the lease's expiry covers their loss.
  absl::StatusOr<bool> Heartbeat(int64_t lease_id, const std::string& activity);
  absl::Status Release(int64_t lease_id);

  absl::Status RecordPlan(int64_t task_id, v1::Plan plan);
  absl::Status RecordOutcomes(const v1::RecordOutcomesRequest& request);
  absl::Status ReportFailure(const v1::ReportFailureRequest& request);

  // Uploads `state`, and makes it the one from which the task resumes.
  absl::Status SaveState(int64_t lease_id, int64_t task_id, const std::string& state);

  absl::StatusOr<std::vector<v1::Run>> Prerequisites(int64_t task_id);

  absl::StatusOr<std::string> Upload(const std::string& content);
  absl::StatusOr<std::string> Download(const std::string& digest);

 private:
  v1::WorkerService::Stub stub_;
  BlobClient blobs_;
};

}  // namespace erode
