#include "server/server.h"

#include <sys/stat.h>

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include "common/status.h"
#include "grpc/health/v1/health.pb.h"
#include "server/rpc/services.h"
#include "server/store/migrations.h"

namespace erode {

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ERODE_ASSIGN_OR_RETURN(const std::string address, SocketAddress(options.listen));
  std::unique_ptr<Server> server(new Server(options));
  ERODE_RETURN_IF_ERROR(Migrate(server->coordinator_.database));
  if (!options.metrics.empty()) {
    ERODE_ASSIGN_OR_RETURN(server->metrics_,
                           MetricsEndpoint::Start(options.metrics, {server->coordinator_.metrics}));
  }
  ERODE_RETURN_IF_ERROR(At(options.listen, server->Listen(address)));
  server->upkeep_ = std::thread(&Server::KeepUp, server.get());
  return server;
}

Server::~Server() {
  stopping_.Notify();
  if (upkeep_.joinable()) upkeep_.join();
  if (rpc_ == nullptr) return;
  // Shutdown cancels the calls that are waiting for a change; they must then be woken to see it.
  absl::Notification stopped;
  const std::jthread waker([&] {
    while (!stopped.WaitForNotificationWithTimeout(absl::Milliseconds(5))) {
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
    }
  });
  rpc_->Shutdown(std::chrono::system_clock::now());
  stopped.Notify();
}

absl::Status Server::Listen(const std::string& address) {
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC serves health checks without a descriptor, which clients that go by reflection need.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  for (const auto make : {MakeBlobService, MakeSweepService, MakeWorkerService}) {
    builder.RegisterService(services_.emplace_back(make(coordinator_)).get());
  }
  // The socket's mode is all the access control there is.
  const mode_t mask = umask(S_IRWXG | S_IRWXO);
  rpc_ = builder.BuildAndStart();
  umask(mask);
  return rpc_ != nullptr ? absl::OkStatus() : absl::UnavailableError("cannot listen there");
}

void Server::KeepUp() {
  absl::Time next_tidy = absl::Now();
  do {
    const absl::StatusOr<LeaseQueue::Expired> expired = coordinator_.queue.Expire();
    rpc_->GetHealthCheckService()->SetServingStatus(expired.ok());
    if (!expired.ok()) {
      LOG_EVERY_N_SEC(WARNING, 30) << expired.status();
      continue;
    }
    coordinator_.metrics->CountRetried(expired->retried);
    coordinator_.metrics->CountFailed(expired->failed);
    if (expired->retried > 0) coordinator_.work.Notify();
    if (absl::Now() >= next_tidy) {
      next_tidy = absl::Now() + absl::Minutes(10);
      absl::Status tidied = coordinator_.blobs.DeleteAbandoned();
      tidied.Update(coordinator_.sweeps.DeleteOldDryRuns());
      LOG_IF(WARNING, !tidied.ok()) << tidied;
    }
  } while (!stopping_.WaitForNotificationWithTimeout(coordinator_.queue.options().duration / 10));
}

}  // namespace erode
