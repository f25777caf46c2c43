#include "client/local/supervisor.h"

#include <sys/file.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include <absl/cleanup/cleanup.h>
#include <absl/synchronization/notification.h>

#include "client/local/postgres.h"
#include "common/files.h"
#include "common/signals.h"
#include "common/status.h"

namespace erode {
namespace {

absl::StatusOr<Process> StartCoordinator(const Home& home, std::optional<int> metrics_port) {
  Command command{.arguments = {ProgramPath("erode-server"), "--database",
                                std::string(kLocalDatabase), "--listen", home.address()},
                  .log = home.log("server"),
                  .folder = home.path()};
  if (metrics_port.has_value()) {
    command.arguments.push_back(absl::StrCat("--metrics=127.0.0.1:", *metrics_port));
  }
  ERODE_ASSIGN_OR_RETURN(Process coordinator, Process::Start(std::move(command)));
  ERODE_RETURN_IF_ERROR(coordinator.AwaitLog(kReadyLine));
  return coordinator;
}

// Calls `start` unless `process` is running.
template <typename Start>
absl::Status KeepRunning(std::optional<Process>& process, Start start) {
  if (process.has_value() && !process->Poll().has_value()) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(Process started, start());
  process.emplace(std::move(started));
  return absl::OkStatus();
}

// The control lock, if nobody wants the stack any more; as happens when a command is killed.
std::optional<Descriptor> LockIfAbandoned(const Home& home) {
  absl::StatusOr<Descriptor> control = LockFile(home.control_lock(), LOCK_EX | LOCK_NB);
  // The home has been deleted.
  if (absl::IsNotFound(control.status())) return Descriptor();
  if (!control.ok() || std::filesystem::exists(home.up_marker()) ||
      !LockFile(home.users_lock(), LOCK_EX | LOCK_NB).ok()) {
    return std::nullopt;
  }
  return *std::move(control);
}

}  // namespace

absl::Status Supervise(const Home& home, const PoolOptions& workers) {
  static absl::Notification stop;
  OnStopSignal([](int /*signal*/) {
    if (!stop.HasBeenNotified()) stop.Notify();
  });
  // These are declared in the reverse of the order in which they must end.
  std::optional<Descriptor> control;
  ERODE_ASSIGN_OR_RETURN(const Descriptor alive, LockFile(home.supervisor_lock(), LOCK_EX));
  std::ofstream(home.supervisor_lock()) << getpid();
  ERODE_RETURN_IF_ERROR(home.ClaimForHost());
  const absl::Cleanup disclaim = [&] {
    unlink(home.socket().c_str());
    home.Disclaim();
  };
  std::optional<Process> postgres;
  std::optional<Process> coordinator;
  const auto tend_services = [&] {
    ERODE_RETURN_IF_ERROR(KeepRunning(postgres, [&] { return StartPostgres(home); }));
    return KeepRunning(coordinator, [&] { return StartCoordinator(home, workers.metrics_port); });
  };
  ERODE_RETURN_IF_ERROR(tend_services());
  ERODE_ASSIGN_OR_RETURN(WorkerPool pool,
                         WorkerPool::Start(home, home.address(), workers, /*sweep_id=*/0));
  ERODE_RETURN_IF_ERROR(pool.AwaitReady());
  std::cout << kReadyLine << '\n' << std::flush;

  while (!stop.WaitForNotificationWithTimeout(absl::Milliseconds(250))) {
    control = LockIfAbandoned(home);
    if (control.has_value()) break;
    ERODE_RETURN_IF_ERROR(tend_services());
    ERODE_RETURN_IF_ERROR(pool.Tend());
  }
  return absl::OkStatus();
}

}  // namespace erode
