#include "client/local/stack.h"

#include <sys/file.h>
#include <unistd.h>

#include <fstream>

#include "common/signals.h"
#include "common/status.h"

namespace erode {

LocalStack::~LocalStack() {
  if (!share_.has_value()) return;
  const absl::StatusOr<Descriptor> control = LockControl();
  share_.reset();
  if (control.ok() && !IsUp() && LockFile(home_.users_lock(), LOCK_EX | LOCK_NB).ok()) Stop();
}

absl::StatusOr<Descriptor> LocalStack::LockControl() const {
  ERODE_RETURN_IF_ERROR(home_.CheckHost());
  return LockFile(home_.control_lock(), LOCK_EX);
}

bool LocalStack::IsRunning() const {
  return absl::IsUnavailable(LockFile(home_.supervisor_lock(), LOCK_SH | LOCK_NB).status());
}

bool LocalStack::IsUp() const {
  return access(home_.up_marker().c_str(), F_OK) == 0 && IsRunning();
}

absl::Status LocalStack::Join() {
  ERODE_ASSIGN_OR_RETURN(const Descriptor control, LockControl());
  ERODE_ASSIGN_OR_RETURN(share_, LockFile(home_.users_lock(), LOCK_SH));
  if (!IsRunning()) return Start({.workers = 0});
  return absl::OkStatus();
}

absl::Status LocalStack::Up(const PoolOptions& workers) {
  ERODE_ASSIGN_OR_RETURN(const Descriptor control, LockControl());
  Stop();
  ERODE_RETURN_IF_ERROR(Start(workers));
  return WriteFile(home_.up_marker(), "");
}

absl::Status LocalStack::Down() {
  ERODE_ASSIGN_OR_RETURN(const Descriptor control, LockControl());
  Stop();
  return absl::OkStatus();
}

absl::Status LocalStack::Start(const PoolOptions& workers) {
  unlink(home_.up_marker().c_str());
  Command command{.arguments = {ProgramPath("erode"), "supervise"},
                  .log = home_.log("supervisor"),
                  .detached = true};
  const auto pass = [&](const char* flag, std::optional<int> value) {
    if (value.has_value()) command.arguments.push_back(absl::StrCat(flag, "=", *value));
  };
  pass("--workers", workers.workers);
  pass("--threads", workers.threads);
  pass("--cache-mb", workers.cache_mb);
  pass("--memory-mb", workers.memory_mb);
  pass("--metrics-port", workers.metrics_port);
  for (const std::string& device : workers.devices)
    command.arguments.push_back("--device=" + device);
  ERODE_ASSIGN_OR_RETURN(Process started, Process::Start(std::move(command)));
  return supervisor_.emplace(std::move(started)).AwaitLog(kReadyLine);
}

void LocalStack::Stop() {
  unlink(home_.up_marker().c_str());
  if (!IsRunning()) return;
  pid_t id = 0;
  std::ifstream(home_.supervisor_lock()) >> id;
  if (id > 0) kill(id, SIGTERM);
  LockFile(home_.supervisor_lock(), LOCK_SH).IgnoreError();
  if (supervisor_.has_value()) supervisor_->Wait();
}

}  // namespace erode
