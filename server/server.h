#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>

#include "common/metrics_endpoint.h"
#include "server/coordinator.h"
#include "server/upkeep.h"

namespace erode {

struct ServerOptions {
  // A libpq connection string. When it is empty, the PG* variables apply.
  std::string database;
  // Each is HOST:PORT, with TLS and tokens, or unix:PATH, which only this user can open.
  std::vector<std::string> listen;
  // The folder that HOST:PORT needs.
  std::string credentials;
  // HOST:PORT for /metrics, or empty.
  std::string metrics;
  LeaseOptions leases;
  int requests_per_second = 200;
};

// A running coordinator: the gRPC services, health, reflection and upkeep of the queue.
class Server {
 public:
  // Migrates the database, then listens.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);

  // Stops serving. Clients and workers try again, here or at another coordinator.
  ~Server();

 private:
  explicit Server(const ServerOptions& options)
      : coordinator_(options.database, options.leases, options.requests_per_second) {}

  absl::Status Listen(const std::vector<std::string>& addresses,
                      const std::shared_ptr<grpc::ServerCredentials>& tls);

  Coordinator coordinator_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> rpc_;
  std::unique_ptr<MetricsEndpoint> metrics_;
  std::unique_ptr<Upkeep> upkeep_;
};

}  // namespace erode
