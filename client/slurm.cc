#include "client/slurm.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>

#include "client/local/process.h"
#include "client/shell.h"
#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

// Seconds before its time limit at which a worker is told to hand back.
constexpr int kWarningSeconds = 60;

// $0 sets variables, and $1 is the worker's command. With `exec`, Slurm's signal reaches it.
constexpr std::string_view kScript = R"(#!/bin/sh
$0
device=cuda
[ "$${CUDA_VISIBLE_DEVICES:-NoDevFiles}" = NoDevFiles ] && device=cpu
exec $1 --device "$$device" --threads "$${SLURM_CPUS_ON_NODE:-1}"
)";

std::string Export(const char* name, const std::string& value) {
  return absl::StrCat("export ", name, "=", ShellWord(value), "\n");
}

// The script says where the files are, since sbatch may be told to pass on no variables.
std::string Script(std::string server, int64_t sweep_id, int idle_seconds) {
  if (server.starts_with("unix:"))
    server = "unix:" + std::filesystem::absolute(server.substr(5)).string();
  std::string variables = Export("ERODE_SERVER", server);
  for (const char* name : {"ERODE_TOKEN_FILE", "ERODE_CA_FILE", "HOME", "XDG_CONFIG_HOME",
                           "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"}) {
    // A name that is no file's could be a token put there by mistake, or hold a ~ to expand.
    if (const auto path = Environment(name); path && std::filesystem::exists(*path))
      variables += Export(name, std::filesystem::absolute(*path));
  }
  return absl::Substitute(kScript, variables,
                          absl::StrCat(ShellWord(ProgramPath("erode-worker")), " --sweep ",
                                       sweep_id, " --idle-seconds ", idle_seconds));
}

std::string PathOf(const Descriptor& file) { return absl::StrCat("/proc/self/fd/", file.number()); }

// Returns what sbatch prints on stdout.
absl::StatusOr<std::string> Sbatch(const std::vector<std::string>& options,
                                   const std::string& script) {
  const Descriptor input(memfd_create("script", MFD_CLOEXEC));
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  if (!(std::ofstream(PathOf(input)) << script << std::flush))
    return absl::InternalError("cannot make the script for sbatch");
  // A job must not take the GPUs of this shell for its own.
  Command command{
      .arguments = {"/usr/bin/env", "-u", "CUDA_VISIBLE_DEVICES", "sbatch"}, .prepare = [&] {
        return dup2(input.number(), STDIN_FILENO) >= 0 && dup2(output.number(), STDOUT_FILENO) >= 0;
      }};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  ERODE_ASSIGN_OR_RETURN(Process sbatch, Process::Start(std::move(command)));
  const int end = sbatch.Wait();
  if (end == 127) return BadInput("sbatch is not on the PATH; run this where Slurm takes jobs");
  if (end != 0) return absl::FailedPreconditionError("sbatch failed");
  return ReadFile(PathOf(output));
}

}  // namespace

bool AsksForGpus(const SlurmOptions& options) {
  return std::ranges::any_of(options.sbatch, [](const std::string& word) {
    return word.starts_with("-G") || word.starts_with("--gpus") || word.starts_with("gpu:") ||
           word.starts_with("--gres=gpu");
  });
}

absl::Status CheckSlurm(const std::string& server, const SlurmOptions& options) {
  if (server.empty()) {
    return BadInput("Slurm workers need a coordinator that they can reach, and local mode has ",
                    "none; set ERODE_SERVER, or use `erode run` inside a batch job");
  }
  if (!ERODE_HAS_CUDA && AsksForGpus(options)) {
    std::cerr << "This build of erode has no CUDA, so its workers will fail on GPUs. In a "
                 "checkout, set ERODE_CUDA=1.\n";
  }
  return Sbatch({"--version"}, "").status();
}

absl::StatusOr<int64_t> SubmitWorkers(const std::string& server, int64_t sweep_id,
                                      const SlurmOptions& options) {
  std::vector<std::string> words = {"--parsable", absl::StrCat("--array=0-", options.workers - 1),
                                    absl::StrCat("--job-name=erode-", sweep_id),
                                    absl::StrCat("--output=erode-", sweep_id, "-%A_%a.log"),
                                    absl::StrCat("--signal=B:TERM@", kWarningSeconds)};
  words.insert(words.end(), options.sbatch.begin(), options.sbatch.end());
  ERODE_ASSIGN_OR_RETURN(const std::string printed,
                         Sbatch(words, Script(server, sweep_id, options.idle_seconds)));
  // The line is ID or ID;CLUSTER. A site's wrapper may print others.
  for (const std::string_view line : absl::StrSplit(printed, '\n')) {
    if (int64_t job = 0; absl::SimpleAtoi(line.substr(0, line.find(';')), &job)) return job;
  }
  return absl::FailedPreconditionError("sbatch gave no job id");
}

}  // namespace erode
