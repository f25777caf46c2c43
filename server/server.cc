#include "server/server.h"

#include <sys/stat.h>

#include <absl/strings/str_join.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include "common/rpc/channel.h"
#include "common/rpc/credentials.h"
#include "common/status.h"
#include "grpc/health/v1/health.pb.h"
#include "server/credentials.h"
#include "server/rpc/services.h"
#include "server/store/migrations.h"

namespace erode {
namespace {

bool IsSocket(std::string_view address) { return address.starts_with("unix:"); }

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ServerOptions options) {
  ERODE_ASSIGN_OR_RETURN(options.database, At("--database", CompleteAddress(options.database)));
  Credentials credentials;
  if (!options.credentials.empty()) {
    ERODE_ASSIGN_OR_RETURN(credentials, Credentials::Load(options.credentials));
  } else if (const auto tcp = std::ranges::find_if_not(options.listen, IsSocket);
             tcp != options.listen.end()) {
    return BadInput("--listen ", *tcp, " needs TLS and tokens: make them with `erode admin init`, ",
                    "and give --credentials");
  }
  std::unique_ptr<Server> server(new Server(options));
  Coordinator& coordinator = server->coordinator_;
  ERODE_RETURN_IF_ERROR(Migrate(coordinator.database));
  for (const HashedToken& token : credentials.first_tokens) {
    ERODE_RETURN_IF_ERROR(At(kFirstTokensFile, coordinator.accounts.AddToken(token).status()));
  }
  if (credentials.tls != nullptr) coordinator.metrics->SetCertificateExpiry(credentials.expiry);
  if (!options.metrics.empty()) {
    ERODE_ASSIGN_OR_RETURN(server->metrics_,
                           MetricsEndpoint::Start(options.metrics, {coordinator.metrics}));
  }
  ERODE_RETURN_IF_ERROR(server->Listen(options.listen, credentials.tls));
  server->upkeep_ = std::make_unique<Upkeep>(coordinator, *server->rpc_->GetHealthCheckService());
  return server;
}

Server::~Server() {
  upkeep_.reset();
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

absl::Status Server::Listen(const std::vector<std::string>& addresses,
                            const std::shared_ptr<grpc::ServerCredentials>& tls) {
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC serves health checks without a descriptor, which clients that go by reflection need.
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  for (const std::string& address : addresses) {
    if (IsSocket(address)) {
      ERODE_ASSIGN_OR_RETURN(const std::string socket, SocketAddress(address));
      builder.AddListeningPort(socket, grpc::InsecureServerCredentials());
    } else {
      builder.AddListeningPort(address, tls);
    }
  }
  // Or another process could take a share of the port's connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 3 * kPingMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kPingMilliseconds / 2);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // With the default of 2, a busy coordinator would start a thread for nearly every call.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 64);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  for (const auto make : {MakeAdminService, MakeBlobService, MakeScheduleService, MakeSweepService,
                          MakeWorkerService}) {
    builder.RegisterService(services_.emplace_back(make(coordinator_)).get());
  }
  // A socket's mode is all the access control that it has.
  const mode_t mask = umask(S_IRWXG | S_IRWXO);
  rpc_ = builder.BuildAndStart();
  umask(mask);
  if (rpc_ != nullptr) return absl::OkStatus();
  return absl::UnavailableError("cannot listen on " + absl::StrJoin(addresses, " and "));
}

}  // namespace erode
