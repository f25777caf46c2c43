// The commands that serve a batch cluster's nodes: slurm and fetch.
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/commands/printing.h"
#include "client/display/describe.h"
#include "client/run_worker.h"
#include "client/spec_loader.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

struct SlurmArguments {
  int64_t id = 0;
  SlurmOptions slurm;
};

absl::StatusOr<int> AddWorkers(const std::string& server, const SlurmArguments& arguments) {
  ERODE_RETURN_IF_ERROR(CheckSlurm(server, arguments.slurm));
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session->Get(arguments.id));
  const v1::Sweep& sweep = found.sweep();
  if (sweep.restricted()) return NotYours(sweep, "start workers for it");
  if (sweep.has_end_time() || sweep.state() == v1::Sweep::STATE_PAUSED) {
    return absl::FailedPreconditionError(
        absl::StrCat("sweep ", sweep.id(), sweep.has_end_time() ? " has ended" : " is paused",
                     ", so workers would have nothing to do"));
  }
  ERODE_ASSIGN_OR_RETURN(const int64_t job, SubmitWorkers(server, sweep.id(), arguments.slurm));
  std::cout << job << '\n';
  return 0;
}

bool IsSpec(const fs::path& path) {
  const fs::path extension = path.extension();
  return fs::is_regular_file(path) || extension == ".yaml" || extension == ".yml" ||
         extension == ".json";
}

absl::StatusOr<int> Fetch(const std::string& /*server*/, const std::vector<std::string>& names) {
  std::vector<std::string> words = {"fetch", "--"};
  const size_t first_model = words.size();
  const auto add = [&](const std::string& model) {
    if (std::find(words.begin() + first_model, words.end(), model) == words.end())
      words.push_back(model);
  };
  for (const std::string& name : names) {
    if (!IsSpec(name)) {
      add(fs::exists(fs::path(name) / "config.json") ? fs::absolute(name).string() : name);
      continue;
    }
    // The inputs, and the models in folders, may be only on the nodes.
    ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec, LoadedSpec::Load(name, {}, {.in_place = true}));
    for (const v1::Model& model : spec.resolved().model()) {
      if (!model.source().empty() && !model.source().starts_with('/')) add(model.source());
    }
  }
  if (words.size() > first_model) return RunWorker(std::move(words));
  std::cerr << "No model comes from the hub, so there is nothing to fetch.\n";
  return 0;
}

}  // namespace

void AddNodeCommands(CommandLine& line) {
  const auto [command, arguments] = line.Add(
      line.root(), "slurm", "Add Slurm workers to a sweep, and print the job's id", AddWorkers);
  AddSweepId(command, arguments.id);
  AddSlurmOptions(line, command, "N", arguments.slurm).required();

  const auto fetch =
      line.Add(line.root(), "fetch", "Download models ahead, for nodes with no internet", Fetch);
  fetch.command.add_option("SPEC_OR_MODEL", fetch.arguments, "Spec files, or hub ids")->required();
}

}  // namespace erode
