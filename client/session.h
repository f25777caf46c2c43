#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "client/local/stack.h"
#include "common/rpc/blobs.h"
#include "erode/v1/sweep_service.grpc.pb.h"

namespace erode {

// A command's connection to the job API: to a cluster, or to the local stack, which runs for as
// long as the session lasts. Calls ride out a short outage.
class Session {
 public:
  // An empty `server` means local mode.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const std::string& server);

  absl::StatusOr<std::string> Upload(std::string_view content);
  absl::StatusOr<std::string> Download(const std::string& digest);
  // Gives the request an id of its own, so that trying again cannot queue it twice.
  absl::StatusOr<v1::Sweep> Submit(v1::SubmitSweepRequest request);
  absl::StatusOr<v1::GetSweepResponse> Get(int64_t sweep_id);
  absl::StatusOr<v1::GetRunResponse> GetRun(int64_t run_id);
  absl::StatusOr<v1::ListSweepsResponse> List(const v1::ListSweepsRequest& request);
  absl::StatusOr<v1::Sweep> Cancel(int64_t sweep_id);

  // Calls `visit` once on each run, in order, until it fails.
  absl::Status ForEachRun(int64_t sweep_id, bool include_tables,
                          absl::FunctionRef<absl::Status(const v1::Run&)> visit);

  // In local mode, starts the stack again if it has gone.
  absl::Status Revive() { return local_ != nullptr ? local_->Join() : absl::OkStatus(); }

  // Whether workers that this command did not start may take its sweep.
  bool HasStandingWorkers() const { return local_ == nullptr || local_->IsUp(); }

  const std::string& address() const { return address_; }
  v1::SweepService::Stub& stub() { return stub_; }

 private:
  Session(std::unique_ptr<LocalStack> local, std::string address,
          const std::shared_ptr<grpc::Channel>& channel)
      : local_(std::move(local)), address_(std::move(address)), stub_(channel), blobs_(channel) {}

  template <typename Attempt>
  std::invoke_result_t<Attempt> Persist(Attempt attempt);

  std::unique_ptr<LocalStack> local_;
  std::string address_;
  v1::SweepService::Stub stub_;
  BlobClient blobs_;
};

}  // namespace erode
