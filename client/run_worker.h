#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "client/local/process.h"
#include "common/status.h"

namespace erode {

// Runs another of erode's programs on this terminal, and returns its exit status.
inline absl::StatusOr<int> RunProgram(const std::string& name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), ProgramPath(name));
  ERODE_ASSIGN_OR_RETURN(Process program, Process::Start({.arguments = std::move(arguments)}));
  const int end = program.Wait();
  // Whoever was reading its output, such as `head`, has had enough.
  if (end == -SIGPIPE) return 128 + SIGPIPE;
  if (end < 0) return absl::InternalError(absl::StrCat(name, " was killed by signal ", -end));
  return end;
}

inline absl::StatusOr<int> RunWorker(std::vector<std::string> arguments) {
  return RunProgram("erode-worker", std::move(arguments));
}

}  // namespace erode
