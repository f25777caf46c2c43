// erode-worker: pulls tasks from a coordinator and does them on one device.
#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log.h>

#include "common/metrics_endpoint.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/signals.h"
#include "worker/runtime/checkpoint_command.h"
#include "worker/runtime/worker.h"

namespace erode {
namespace {

struct Arguments {
  std::string server;
  std::string metrics;
  EngineOptions engine;
  int threads = 0;
  int64_t sweep_id = 0;
};

absl::Status Work(const Arguments& arguments) {
  static std::atomic<Worker*> running = nullptr;
  // A run under way is not waited for: it may take longer than a scheduler allows.
  OnStopSignal([](int /*signal*/) {
    if (Worker* worker = running) worker->Stop();
    std::_Exit(0);
  });
  ERODE_RETURN_IF_ERROR(SetUpEngine(arguments.engine, arguments.threads));
  ERODE_ASSIGN_OR_RETURN(const auto channel, Connect(arguments.server));
  // Never destroyed, since a signal may come at any time.
  Worker& worker = *(running = new Worker(channel, arguments.engine, arguments.sweep_id));
  std::unique_ptr<MetricsEndpoint> metrics;
  if (!arguments.metrics.empty()) {
    ERODE_ASSIGN_OR_RETURN(metrics, MetricsEndpoint::Start(arguments.metrics, {worker.metrics()}));
  }
  LOG(INFO) << kReadyLine << " on " << arguments.engine.device;
  return worker.Run();
}

int Main(int argc, char** argv) {
  Arguments arguments;
  int64_t cache_mb = arguments.engine.cache_bytes >> 20;
  CLI::App app("Does the runs of erode sweeps.", "erode-worker");
  app.set_version_flag("--version", ERODE_VERSION);
  app.add_option("--server", arguments.server, "The coordinator: unix:PATH")
      ->envname("ERODE_SERVER")
      ->required();
  app.add_option("--device", arguments.engine.device, "cpu or cuda:N")->capture_default_str();
  app.add_option("--threads", arguments.threads, "Default: one for each core")
      ->check(CLI::Range(1, 4096));
  app.add_option("--cache-mb", cache_mb, "MiB for the intact model's activations")
      ->check(CLI::Range(0, 1 << 30))
      ->capture_default_str();
  app.add_option("--sweep", arguments.sweep_id, "Take only this sweep's tasks");
  app.add_option("--metrics", arguments.metrics, "Serve /metrics on HOST:PORT");

  int64_t run_id = 0;
  std::string folder;
  CLI::App& checkpoint = *app.add_subcommand("checkpoint", "Write a run's damaged model");
  checkpoint.add_option("RUN", run_id)->required();
  checkpoint.add_option("DIR", folder)->required();
  if (const auto exit_status = ParseCommandLine(app, argc, argv)) return *exit_status;
  arguments.engine.cache_bytes = cache_mb << 20;

  absl::InitializeLog();
  if (checkpoint.parsed())
    return Conclude("erode", CheckpointRun(arguments.server, run_id, folder));
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  return Conclude("erode-worker", Work(arguments));
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
