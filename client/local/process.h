#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

struct Command {
  // The program's path, then its arguments.
  std::vector<std::string> arguments;
  // Its output is added to this file, and it gets a session of its own, which Ctrl-C does not
  // reach. With no log, it shares this process's terminal.
  std::filesystem::path log;
  // Where it starts. Default: here.
  std::filesystem::path folder;
  // Asks it to stop. It is also sent if the thread that started it dies, unless it is `detached`.
  int stop_signal = SIGTERM;
  bool detached = false;
  // Runs in the child just before exec, so it may make only system calls. False aborts the start.
  std::function<bool()> prepare;
};

// A child process, which is stopped with this object unless it is detached.
class Process {
 public:
  // The child gets this process's environment, less the PG* variables, which would send
  // PostgreSQL's programs elsewhere.
  static absl::StatusOr<Process> Start(Command command);

  Process(Process&& other) noexcept = default;
  Process& operator=(Process&& other) noexcept = delete;
  ~Process();

  // Once it has ended: its exit status, or minus the signal that killed it.
  std::optional<int> Poll();
  int Wait();

  // Sends the stop signal, without waiting.
  void AskToStop();

  // Waits until it has logged `text`. If it ends first, fails with Failure().
  absl::Status AwaitLog(std::string_view text);

  // An error made of the last thing that it logged. Exit status 2 gives InvalidArgument.
  absl::Status Failure();

  const Command& command() const { return command_; }

 private:
  // Moves as 0, so that only one object owns a child.
  struct Id {
    explicit Id(pid_t id) : value(id) {}
    Id(Id&& other) noexcept : value(std::exchange(other.value, 0)) {}
    pid_t value;
  };

  Process(Command command, pid_t id, size_t log_start)
      : command_(std::move(command)), id_(id), log_start_(log_start) {}

  std::optional<int> Reap(int options);
  std::string Logged() const;

  Command command_;
  Id id_;
  size_t log_start_;
  std::optional<int> end_;
};

// The path of one of erode's programs, which all lie in one folder.
std::string ProgramPath(std::string_view name);

}  // namespace erode
