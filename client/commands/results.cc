// The commands that write a sweep's results to files: export and checkpoint.
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/display/describe.h"
#include "client/export.h"
#include "client/run_worker.h"
#include "common/status.h"

namespace erode {
namespace {

struct Arguments {
  // Of a sweep or a run.
  int64_t id = 0;
  std::string folder;
};

absl::StatusOr<int> Export(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session.Get(arguments.id));
  ERODE_RETURN_IF_ERROR(ExportSweep(session, found, arguments.folder));
  const v1::Sweep& sweep = found.sweep();
  if (sweep.state() != v1::Sweep::STATE_SUCCEEDED) {
    std::cerr << Headline(sweep) << ". Only the runs that are done were exported.\n";
  }
  if (sweep.restricted()) std::cerr << DescribeDetails(sweep);
  return 0;
}

absl::StatusOr<int> Checkpoint(Session& session, const Arguments& arguments) {
  return RunWorker({"--server", session.address(), "checkpoint", absl::StrCat(arguments.id),
                    std::filesystem::absolute(arguments.folder)});
}

}  // namespace

void AddResultCommands(CommandLine& line) {
  const auto files =
      line.Add(line.root(), "export", "Write a sweep's results and transcripts to files", Export);
  AddSweepId(files.command, files.arguments.id);
  files.command.add_option("-o,--output", files.arguments.folder, "The folder")->required();

  const auto [command, arguments] = line.Add(
      line.root(), "checkpoint", "Write a run's damaged model for transformers", Checkpoint);
  command.add_option("RUN", arguments.id, "A run's id, from `show --runs` or metrics.csv")
      ->required();
  command.add_option("DIR", arguments.folder, "A new or empty folder")->required();
}

}  // namespace erode
