#include "client/local/worker_pool.h"

#include <sched.h>

#include "common/files.h"
#include "common/signals.h"
#include "common/status.h"

namespace erode {
namespace {

std::optional<int> ThreadsEach(const PoolOptions& options, int workers) {
  if (options.threads || workers <= 1 || Environment("OMP_NUM_THREADS")) return options.threads;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return std::nullopt;
  return std::max(CPU_COUNT(&cores) / workers, 1);
}

}  // namespace

absl::StatusOr<WorkerPool> WorkerPool::Start(const Home& home, const std::string& server,
                                             const PoolOptions& options, int64_t sweep_id) {
  const int count = options.workers.value_or(std::max<int>(std::ssize(options.devices), 1));
  WorkerPool pool;
  for (int i = 0; i < count; ++i) {
    Command command{.arguments = {ProgramPath("erode-worker"), "--server", server},
                    .log = home.log(absl::StrCat(sweep_id != 0 ? "run-" : "", "worker-", i))};
    const auto add = [&](const char* flag, const auto& value) {
      command.arguments.insert(command.arguments.end(), {flag, absl::StrCat(value)});
    };
    if (sweep_id != 0) add("--sweep", sweep_id);
    if (!options.devices.empty()) add("--device", options.devices[i % options.devices.size()]);
    if (const auto threads = ThreadsEach(options, count)) add("--threads", *threads);
    if (options.cache_mb) add("--cache-mb", *options.cache_mb);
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
  for (auto& worker : workers_) {
    const std::optional<int> end = worker->Poll();
    if (!end.has_value()) continue;
    // A worker that cannot even start would do the same again.
    if (*end > 0 || *end == -SIGILL) return worker->Failure();
    ERODE_ASSIGN_OR_RETURN(Process replacement, Process::Start(worker->command()));
    worker = std::make_unique<Process>(std::move(replacement));
  }
  return absl::OkStatus();
}

}  // namespace erode
