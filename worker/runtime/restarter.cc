#include "worker/runtime/restarter.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <absl/strings/numbers.h>

namespace erode {

Restarter::Restarter(char** argv)
    : argv_(argv), program_(std::filesystem::read_symlink("/proc/self/exe")) {
  prctl(PR_GET_PDEATHSIG, &parent_death_signal_);
}

void Restarter::operator()() const {
  // Only the main thread has it, and this one takes its place.
  prctl(PR_SET_PDEATHSIG, parent_death_signal_);
  // A library's descriptor may hold a port or a GPU's memory.
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    int number = 0;
    if (absl::SimpleAtoi(entry.filename().string(), &number) && number > STDERR_FILENO) {
      fcntl(number, F_SETFD, FD_CLOEXEC);
    }
  }
  execv(program_.c_str(), argv_);
  std::perror(program_.c_str());
  std::_Exit(1);
}

}  // namespace erode
