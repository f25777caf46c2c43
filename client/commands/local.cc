// The commands about the local stack.
#include <iostream>
#include <variant>

#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/local/stack.h"
#include "client/local/supervisor.h"
#include "common/status.h"

namespace erode {
namespace {

absl::StatusOr<int> Up(const std::string& /*server*/, const PoolOptions& pool) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(LocalStack(home).Up(pool));
  std::cout << "erode is up at " << home.address() << '\n';
  return 0;
}

absl::StatusOr<int> Down(const std::string& /*server*/, const std::monostate& /*arguments*/) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(LocalStack(home).Down());
  std::cout << "erode is down\n";
  return 0;
}

absl::StatusOr<int> RunSupervisor(const std::string& /*server*/, const PoolOptions& pool) {
  ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
  ERODE_RETURN_IF_ERROR(Supervise(home, pool));
  return 0;
}

}  // namespace

void AddLocalCommands(CommandLine& line) {
  const auto up = line.Add(line.root(), "up", "Keep the local service and its workers running", Up);
  line.Add(line.root(), "down", "Stop the local service", Down);
  const auto supervise = line.Add(line.root(), "supervise", "", RunSupervisor);
  supervise.command.group("");
  for (const auto [command, pool] : {up, supervise}) {
    AddPoolOptions(command, pool);
    command
        .add_option(
            "--metrics-port", pool.metrics_port,
            "Serve /metrics on loopback: the coordinator here, and workers on the next ports")
        ->check(CLI::Range(1, 64000));
  }
}

}  // namespace erode
