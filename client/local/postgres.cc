#include "client/local/postgres.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include <absl/time/clock.h>

#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

constexpr uid_t kNobody = 65534;

// PostgreSQL refuses to run as root, and root's folders are closed to other users. So it runs as
// nobody, keeping only the right to pass through folders. This works under Docker's defaults.
bool BecomeNobody() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  constexpr uint32_t kKept = 1U << CAP_DAC_OVERRIDE;
  std::array<__user_cap_data_struct, 2> capabilities{{{kKept, kKept, kKept}}};
  return prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 &&
         syscall(SYS_setgroups, 0, nullptr) == 0 &&
         syscall(SYS_setresgid, kNobody, kNobody, kNobody) == 0 &&
         syscall(SYS_setresuid, kNobody, kNobody, kNobody) == 0 &&
         syscall(SYS_capset, &header, capabilities.data()) == 0 &&
         prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0) == 0;
}

// Where root cannot give files away, as in a rootless container, a user namespace renames it.
bool RenameRoot() {
  constexpr std::string_view kMap = "65534 0 1";
  return unshare(CLONE_NEWUSER) == 0 &&
         write(open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC), kMap.data(), kMap.size()) > 0;
}

// An installed erode lies beside PostgreSQL. One in a build folder uses its toolchain's.
std::string PostgresProgram(std::string_view name) {
  if (std::filesystem::exists(ProgramPath("initdb"))) return ProgramPath(name);
  return absl::StrCat(ERODE_POSTGRES_FOLDER, "/", name);
}

Command PostgresCommand(const Home& home, const std::filesystem::path& data,
                        std::string_view program, const std::vector<std::string>& options) {
  Command command{.arguments = {PostgresProgram(program), "-D", data},
                  .log = home.log("postgres"),
                  .folder = "/",
                  .stop_signal = SIGINT};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  if (struct stat facts{}; geteuid() == 0 && stat(data.c_str(), &facts) == 0) {
    command.prepare = facts.st_uid == kNobody ? BecomeNobody : RenameRoot;
  }
  return command;
}

absl::Status CreateDatabase(const Home& home, const std::filesystem::path& data) {
  const std::filesystem::path draft = data.parent_path() / "draft";
  std::filesystem::remove_all(draft);
  ERODE_RETURN_IF_ERROR(CreateFolder(draft));
  // If this fails, the folder stays root's, and PostgresCommand goes by its owner.
  if (geteuid() == 0) std::ignore = chown(draft.c_str(), kNobody, kNobody);
  ERODE_ASSIGN_OR_RETURN(Process initdb, Process::Start(PostgresCommand(
                                             home, draft, "initdb",
                                             {"--username=erode", "--auth=trust", "--encoding=UTF8",
                                              "--locale=C", "--no-instructions"})));
  if (initdb.Wait() != 0) return initdb.Failure();
  std::filesystem::rename(draft, data);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Process> StartPostgres(const Home& home) {
  const std::filesystem::path data = home.path() / "postgres" / "data";
  if (!std::filesystem::exists(data)) ERODE_RETURN_IF_ERROR(CreateDatabase(home, data));
  const Command command =
      PostgresCommand(home, data, "postgres",
                      {"--listen_addresses=", "--unix_socket_directories=/proc/self/cwd",
                       "--jit=off", "--max_wal_size=4GB"});
  // After a crash, the old server's processes take a moment to go, and it refuses to start until
  // then.
  const absl::Time deadline = absl::Now() + absl::Seconds(10);
  while (true) {
    ERODE_ASSIGN_OR_RETURN(Process postgres, Process::Start(command));
    absl::Status started = postgres.AwaitLog("ready to accept connections");
    if (started.ok()) return postgres;
    if (absl::Now() > deadline) return started;
    absl::SleepFor(absl::Milliseconds(300));
  }
}

}  // namespace erode
