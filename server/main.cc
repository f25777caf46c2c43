// erode-server: the coordinator.
#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log.h>
#include <absl/strings/str_join.h>

#include "common/program.h"
#include "common/signals.h"
#include "server/server.h"

namespace erode {
namespace {

absl::Status Serve(const ServerOptions& options) {
  // A peer or a log reader that goes away is no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  static absl::Notification stop;
  OnStopSignal([](int /*signal*/) {
    if (!stop.HasBeenNotified()) stop.Notify();
  });
  ERODE_ASSIGN_OR_RETURN(const auto server, Server::Start(options));
  LOG(INFO) << kReadyLine << " on " << absl::StrJoin(options.listen, " and ");
  stop.WaitForNotification();
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  ServerOptions options;
  double lease_seconds = absl::ToDoubleSeconds(options.leases.duration);
  CLI::App app("The coordinator of erode sweeps.", "erode-server");
  app.set_version_flag("--version", ERODE_VERSION);
  app.add_option("--database", options.database, "A libpq connection string; PG* variables apply");
  app.add_option("--listen", options.listen, "HOST:PORT or unix:PATH; repeat it for several")
      ->required()
      ->allow_extra_args(false);
  app.add_option("--credentials", options.credentials,
                 "The coordinator's folder from `erode admin init`; HOST:PORT needs it");
  app.add_option("--requests-per-second", options.requests_per_second, "For each user")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  app.add_option("--metrics", options.metrics, "Serve /metrics on HOST:PORT");
  app.add_option("--lease-seconds", lease_seconds, "How long a silent worker keeps its tasks")
      ->check(CLI::Range(0.5, 3600.0))
      ->envname("ERODE_LEASE_SECONDS")
      ->capture_default_str();
  if (const auto exit_status = ParseCommandLine(app, argc, argv)) return *exit_status;
  options.leases.duration = absl::Seconds(lease_seconds);

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  return Conclude("erode-server", Serve(options));
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
