// erode-worker: pulls tasks from a coordinator and does them on its devices.
#include <CLI/CLI.hpp>
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log.h>

#include "common/cores.h"
#include "common/files.h"
#include "common/metrics_endpoint.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/signals.h"
#include "common/worker_exit.h"
#include "worker/runtime/checkpoint_command.h"
#include "worker/runtime/fetch_command.h"
#include "worker/runtime/restarter.h"
#include "worker/runtime/worker.h"

namespace erode {
namespace {

struct Arguments {
  std::string server;
  std::string metrics;
  WorkerOptions worker;
  int threads = 0;
};

// Slurm names a job's GPUs in CUDA_VISIBLE_DEVICES. A job with none may see those of others.
absl::Status CheckGpusAreGiven(const std::string& device) {
  const std::optional<std::string> job = Environment("SLURM_JOB_ID");
  if (!device.starts_with("cuda") || !job || Environment("CUDA_VISIBLE_DEVICES")) {
    return absl::OkStatus();
  }
  return BadInput("--device: Slurm job ", *job,
                  " was given no GPU; ask for one with --gres=gpu:1, ",
                  "or name those to use in CUDA_VISIBLE_DEVICES");
}

// 0 leaves the choice to LibTorch.
int DefaultThreads() { return Environment("OMP_NUM_THREADS") ? 0 : CoreLimit().value_or(0); }

absl::Status Work(Arguments arguments) {
  // A peer or a log reader that goes away is no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  static std::atomic<Worker*> running = nullptr;
  static std::atomic<bool> signalled = false;
  // A run under way is not waited for: it may take longer than a scheduler allows.
  OnStopSignal([](int /*signal*/) {
    signalled = true;
    if (Worker* worker = running) worker->Leave();
    std::_Exit(0);
  });
  arguments.worker.restart = [restart = std::move(arguments.worker.restart)] {
    if (signalled) std::_Exit(0);
    restart();
  };
  if (arguments.threads == 0) arguments.threads = DefaultThreads();
  const EngineOptions& engine = arguments.worker.engine;
  ERODE_RETURN_IF_ERROR(CheckGpusAreGiven(engine.device));
  ERODE_RETURN_IF_ERROR(SetUpEngine(engine, arguments.threads));
  if (arguments.worker.memory_bytes == 0) {
    ERODE_ASSIGN_OR_RETURN(arguments.worker.memory_bytes, DeviceMemoryBytes(engine));
  }
  ERODE_ASSIGN_OR_RETURN(auto channel, Connect(arguments.server));
  // Never destroyed, since a signal may come at any time.
  static auto* const dialer = new Dialer(arguments.server, std::move(channel));
  Worker& worker = *(running = new Worker(*dialer, arguments.worker));
  std::unique_ptr<MetricsEndpoint> metrics;
  if (!arguments.metrics.empty()) {
    ERODE_ASSIGN_OR_RETURN(metrics, MetricsEndpoint::Start(arguments.metrics, {worker.metrics()}));
  }
  LOG(INFO) << kReadyLine << " on " << DeviceNames(engine)
            << (arguments.threads > 0 ? " with " + Count(arguments.threads, "thread") : "");
  return worker.Run();
}

void AddWorkOptions(CLI::App& app, Arguments& arguments) {
  WorkerOptions& worker = arguments.worker;
  app.add_option("--server", arguments.server, "The coordinators: HOST:PORT or unix:PATH")
      ->envname("ERODE_SERVER");
  app.add_option("--device", worker.engine.device, "cpu, cuda, or GPUs such as cuda:0,cuda:1")
      ->capture_default_str();
  app.add_option("--threads", arguments.threads, "Default: one for each core that it is given")
      ->check(CLI::Range(1, 4096));
  app.add_option_function<int64_t>(
         "--cache-mb", [&](int64_t mb) { worker.engine.cache_bytes = mb << 20; },
         "MiB for the intact model's activations")
      ->check(CLI::Range(0, 1 << 30))
      ->default_str(absl::StrCat(worker.engine.cache_bytes >> 20));
  app.add_option_function<int64_t>(
         "--memory-mb", [&](int64_t mb) { worker.memory_bytes = mb << 20; },
         "Take only tasks that fit in this many MiB. Default: what the devices hold")
      ->check(CLI::Range(1, 1 << 30));
  app.add_option("--sweep", worker.sweep_id, "Take only this sweep's tasks, and exit at its end")
      ->check(CLI::PositiveNumber);
  app.add_option_function<double>(
         "--idle-seconds", [&](double seconds) { worker.idle_limit = absl::Seconds(seconds); },
         "Exit after this long with no work")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--metrics", arguments.metrics, "Serve /metrics on HOST:PORT");
}

int Main(int argc, char** argv) {
  Arguments arguments;
  arguments.worker.restart = Restarter(argv);
  CLI::App app("Does the runs of erode sweeps.", "erode-worker");
  app.set_version_flag("--version", ERODE_VERSION);
  app.require_subcommand(0, 1);
  AddWorkOptions(app, arguments);

  int64_t run_id = 0;
  std::string folder;
  CLI::App& checkpoint = *app.add_subcommand("checkpoint", "Write a run's damaged model");
  checkpoint.add_option("RUN", run_id)->required();
  checkpoint.add_option("DIR", folder)->required();
  std::vector<std::string> models;
  CLI::App& fetch = *app.add_subcommand("fetch", "Download models into the hub cache");
  fetch.add_option("MODEL", models, "A hub id, with an optional @revision")->required();
  if (const auto exit_status = ParseCommandLine(app, argc, argv)) return *exit_status;

  absl::InitializeLog();
  if (fetch.parsed()) {
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
    return Conclude("erode", FetchModels(models));
  }
  if (arguments.server.empty()) {
    return Conclude("erode-worker", BadInput("--server or ERODE_SERVER is required"));
  }
  if (checkpoint.parsed()) {
    return Conclude("erode", CheckpointRun(arguments.server, run_id, folder));
  }
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  const absl::Status status = Work(arguments);
  const int exit_status = Conclude("erode-worker", status);
  // Other threads are still running, so nothing static may be destroyed.
  std::_Exit(absl::IsFailedPrecondition(status) ? kUnfitWorker : exit_status);
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) { return erode::GuardMain(erode::Main, argc, argv); }
