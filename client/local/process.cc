#include "client/local/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/time/clock.h>

#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

constexpr absl::Duration kPollEvery = absl::Milliseconds(3);
constexpr absl::Duration kTimeToStop = absl::Seconds(60);
constexpr int kLargestLog = 16 << 20;

// Only system calls are safe here: other threads may have held locks at the fork.
[[noreturn]] void BecomeChild(const Command& command, pid_t parent, int log, char* const* arguments,
                              char* const* environment) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  bool ready = command.folder.empty() || chdir(command.folder.c_str()) == 0;
  if (log >= 0) {
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
  }
  // A pipe or lock that this process merely inherited must not be held open by a daemon.
  if (command.detached) {
    for (int inherited = STDERR_FILENO + 1; inherited < 1024; ++inherited) close(inherited);
  }
  ready = ready && (!command.prepare || command.prepare());
  // After `prepare`, since a change of user clears it.
  if (!command.detached)
    ready = ready && prctl(PR_SET_PDEATHSIG, command.stop_signal) == 0 && getppid() == parent;
  if (ready) execve(arguments[0], arguments, environment);
  perror(arguments[0]);
  _exit(127);
}

}  // namespace

absl::StatusOr<Process> Process::Start(Command command) {
  Descriptor log;
  off_t log_start = 0;
  if (!command.log.empty()) {
    ERODE_ASSIGN_OR_RETURN(log, Descriptor::Open(command.log, O_WRONLY | O_CREAT | O_APPEND));
    log_start = lseek(log.number(), 0, SEEK_END);
    if (log_start > kLargestLog && ftruncate(log.number(), 0) == 0) log_start = 0;
  }
  std::vector<char*> arguments(command.arguments.size() + 1);
  std::ranges::transform(command.arguments, arguments.begin(),
                         [](std::string& text) { return text.data(); });
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, "PG")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t id = fork();
  if (id < 0) return absl::ErrnoToStatus(errno, "cannot start " + command.arguments.front());
  if (id == 0) BecomeChild(command, parent, log.number(), arguments.data(), environment.data());
  return Process(std::move(command), id, log_start);
}

Process::~Process() {
  if (id_.value == 0 || command_.detached) return;
  AskToStop();
  const absl::Time deadline = absl::Now() + kTimeToStop;
  while (!Poll().has_value()) {
    if (absl::Now() > deadline) kill(id_.value, SIGKILL);
    absl::SleepFor(kPollEvery);
  }
}

std::optional<int> Process::Reap(int options) {
  if (end_.has_value()) return end_;
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(id_.value, &status, options)) != 0) {
    end_ = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  }
  return end_;
}

std::optional<int> Process::Poll() { return Reap(WNOHANG); }

int Process::Wait() { return Reap(0).value_or(0); }

void Process::AskToStop() {
  if (Poll().has_value()) return;
  kill(id_.value, command_.stop_signal);
  kill(id_.value, SIGCONT);
}

std::string Process::Logged() const {
  std::ifstream log(command_.log);
  log.seekg(static_cast<std::streamoff>(log_start_));
  return {std::istreambuf_iterator<char>(log), {}};
}

absl::Status Process::AwaitLog(std::string_view text) {
  while (!absl::StrContains(Logged(), text)) {
    if (Poll().has_value()) return Failure();
    absl::SleepFor(kPollEvery);
  }
  return absl::OkStatus();
}

absl::Status Process::Failure() {
  const std::string logged = Logged();
  std::string_view last = absl::StripAsciiWhitespace(logged);
  last.remove_prefix(last.rfind('\n') + 1);
  // erode's own programs say what is wrong after their name.
  if (last.starts_with("erode") && absl::StrContains(last, ": ")) {
    last.remove_prefix(last.find(": ") + 2);
    return Wait() == 2 ? BadInput(last) : absl::InternalError(last);
  }
  return absl::InternalError(
      absl::StrCat(std::filesystem::path(command_.arguments.front()).filename().string(),
                   " stopped: ", last, " (see ", command_.log.string(), ")"));
}

std::string ProgramPath(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace erode
