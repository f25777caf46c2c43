#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "client/local/stack.h"
#include "common/rpc/blobs.h"
#include "common/rpc/channel.h"
#include "erode/v1/sweep_service.grpc.pb.h"

namespace erode {

using Sweeps = v1::SweepService::Stub;

// A command's connection to the API: to a cluster, or to the local stack, which runs for as long
// as the session lasts. Calls ride out a short outage.
class Session {
 public:
  // How much of a sweep's runs to read.
  enum class Detail : uint8_t { kHeadlines, kMetrics, kTables };

  // An empty `server` means local mode.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const std::string& server);

  // Makes a unary call to any of the services, as in Call(&Sweeps::PauseSweep, request).
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    Stub stub(channel_);
    absl::StatusOr<Response> response;
    absl::Status status = Persist([&] {
      response = erode::Call(stub, method, request, kTimeout);
      return response.status();
    });
    if (!status.ok()) return status;
    return response;
  }

  // The same, where the request is only an id.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallOn(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                               Response*),
                                  int64_t id) {
    Request request;
    request.set_id(id);
    return Call(method, request);
  }

  absl::StatusOr<std::string> Upload(std::string_view content);
  absl::StatusOr<std::string> Download(const std::string& digest, const std::string& owner);
  // Gives the request an id of its own, so that trying again cannot queue it twice.
  absl::StatusOr<v1::Sweep> Submit(v1::SubmitSweepRequest request);
  absl::StatusOr<v1::GetSweepResponse> Get(int64_t sweep_id);

  // These call `visit` once on each row, in order, until it fails.
  absl::Status ForEachRun(int64_t sweep_id, Detail detail,
                          absl::FunctionRef<absl::Status(const v1::Run&)> visit);
  absl::Status ForEachDrift(int64_t sweep_id,
                            absl::FunctionRef<absl::Status(const v1::Drift&)> visit);

  // In local mode, starts the stack again if it has gone.
  absl::Status Revive() { return local_ != nullptr ? local_->Join() : absl::OkStatus(); }

  // Whether workers that this command did not start may take its sweep.
  bool HasStandingWorkers() const { return local_ == nullptr || local_->IsUp(); }

  const std::string& address() const { return address_; }
  Sweeps& stub() { return stub_; }

 private:
  static constexpr absl::Duration kTimeout = absl::Minutes(5);

  Session(std::unique_ptr<LocalStack> local, std::string address,
          const std::shared_ptr<grpc::Channel>& channel)
      : local_(std::move(local)),
        address_(std::move(address)),
        channel_(channel),
        stub_(channel),
        blobs_(channel) {}

  absl::Status Persist(absl::FunctionRef<absl::Status()> attempt);

  template <typename Request, typename Response, typename Visit>
  absl::Status ForEachPage(std::unique_ptr<grpc::ClientReader<Response>> (Sweeps::*method)(
                               grpc::ClientContext*, const Request&),
                           const Request& request, Visit visit);

  std::unique_ptr<LocalStack> local_;
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  Sweeps stub_;
  BlobClient blobs_;
};

}  // namespace erode
