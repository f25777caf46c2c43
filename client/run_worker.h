#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "client/local/process.h"
#include "common/status.h"

namespace erode {

// Runs erode-worker on this terminal, and returns its exit status.
inline absl::StatusOr<int> RunWorker(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), ProgramPath("erode-worker"));
  ERODE_ASSIGN_OR_RETURN(Process worker, Process::Start({.arguments = std::move(arguments)}));
  const int end = worker.Wait();
  // Whoever was reading its output, such as `head`, has had enough.
  if (end == -SIGPIPE) return 128 + SIGPIPE;
  if (end < 0) return absl::InternalError(absl::StrCat("erode-worker was killed by signal ", -end));
  return end;
}

}  // namespace erode
