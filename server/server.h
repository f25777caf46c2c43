#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/synchronization/notification.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>

#include "common/metrics_endpoint.h"
#include "server/coordinator.h"

namespace erode {

struct ServerOptions {
  // A libpq connection string. When it is empty, the PG* variables apply.
  std::string database;
  // unix:PATH. Only this user can open the socket.
  std::string listen;
  // HOST:PORT for /metrics, or empty.
  std::string metrics;
  LeaseOptions leases;
};

// A running coordinator: the gRPC services, health, reflection and upkeep of the queue.
class Server {
 public:
  // Migrates the database, then listens.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Stops serving. Clients and workers try again, here or at another coordinator.
  ~Server();

 private:
  explicit Server(const ServerOptions& options) : coordinator_(options.database, options.leases) {}

  absl::Status Listen(const std::string& address);
  void KeepUp();

  Coordinator coordinator_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> rpc_;
  std::unique_ptr<MetricsEndpoint> metrics_;
  absl::Notification stopping_;
  std::thread upkeep_;
};

}  // namespace erode
