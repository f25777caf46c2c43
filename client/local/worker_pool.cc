#include "client/local/worker_pool.h"

#include <thread>

#include <absl/strings/numbers.h>

#include "common/cores.h"
#include "common/files.h"
#include "common/signals.h"
#include "common/status.h"
#include "common/worker_exit.h"

namespace erode {
namespace {

std::optional<int> ThreadsEach(const PoolOptions& options, int workers) {
  if (options.threads || workers <= 1 || Environment("OMP_NUM_THREADS")) return options.threads;
  return std::max(CoreLimit().value_or(std::thread::hardware_concurrency()) / workers, 1);
}

// The launcher counts the visible GPUs in ERODE_GPUS when it chooses the CUDA build.
std::vector<std::string> DevicesOf(const PoolOptions& options) {
  int gpus = 0;
  if (!options.devices.empty() ||
      !absl::SimpleAtoi(Environment("ERODE_GPUS").value_or(""), &gpus) || gpus < 1 ||
      (Environment("SLURM_JOB_ID") && !Environment("CUDA_VISIBLE_DEVICES"))) {
    return options.devices;
  }
  if (options.workers.value_or(1) == 1) return {"cuda"};
  std::vector<std::string> devices(gpus);
  for (int i = 0; i < gpus; ++i) devices[i] = absl::StrCat("cuda:", i);
  return devices;
}

}  // namespace

absl::StatusOr<WorkerPool> WorkerPool::Start(const Home& home, const std::string& server,
                                             const PoolOptions& options, int64_t sweep_id) {
  const std::vector<std::string> devices = DevicesOf(options);
  const int count = options.workers.value_or(std::max<int>(std::ssize(devices), 1));
  WorkerPool pool;
  for (int i = 0; i < count; ++i) {
    Command command{.arguments = {ProgramPath("erode-worker"), "--server", server},
                    .log = home.log(absl::StrCat(sweep_id != 0 ? "run-" : "", "worker-", i))};
    const auto add = [&](const char* flag, const auto& value) {
      command.arguments.insert(command.arguments.end(), {flag, absl::StrCat(value)});
    };
    if (sweep_id != 0) add("--sweep", sweep_id);
    if (!devices.empty()) add("--device", devices[i % devices.size()]);
    if (const auto threads = ThreadsEach(options, count)) add("--threads", *threads);
    if (options.cache_mb) add("--cache-mb", *options.cache_mb);
    if (options.memory_mb) add("--memory-mb", *options.memory_mb);
    if (options.metrics_port)
      add("--metrics", absl::StrCat("127.0.0.1:", *options.metrics_port + 1 + i));
    ERODE_ASSIGN_OR_RETURN(Process worker, Process::Start(std::move(command)));
    pool.workers_.push_back(std::make_unique<Process>(std::move(worker)));
  }
  return pool;
}

WorkerPool::~WorkerPool() {
  for (const auto& worker : workers_) worker->AskToStop();
}

absl::Status WorkerPool::AwaitReady() {
  for (const auto& worker : workers_) ERODE_RETURN_IF_ERROR(worker->AwaitLog(kReadyLine));
  return absl::OkStatus();
}

absl::Status WorkerPool::Tend() {
  const auto unfit = [](const auto& worker) { return worker->Poll() == kUnfitWorker; };
  if (!workers_.empty() && std::ranges::all_of(workers_, unfit)) return workers_.back()->Failure();
  for (auto& worker : workers_) {
    const std::optional<int> end = worker->Poll();
    if (!end.has_value() || *end == kUnfitWorker) continue;
    // A worker that cannot even start would do the same again.
    if (*end > 0 || *end == -SIGILL) return worker->Failure();
    ERODE_ASSIGN_OR_RETURN(Process replacement, Process::Start(worker->command()));
    worker = std::make_unique<Process>(std::move(replacement));
  }
  return absl::OkStatus();
}

}  // namespace erode
