// The commands that start sweeps: run and submit.
#include <iostream>

#include "client/attend.h"
#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/commands/printing.h"
#include "client/display/cost_estimate.h"
#include "client/display/describe.h"
#include "client/export.h"
#include "client/follow.h"
#include "client/spec_loader.h"
#include "client/stop_signal.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

struct Arguments {
  std::string spec;
  std::vector<std::string> overrides;
  PathRules paths;
  v1::SweepOptions options;
  bool no_reuse = false;
  bool dry_run = false;
  // Of run.
  std::string output;
  PoolOptions pool;
  // Of submit.
  SlurmOptions slurm;
};

absl::StatusOr<v1::Sweep> Queue(Session& session, const LoadedSpec& spec,
                                const Arguments& arguments, bool join_unfinished) {
  v1::SubmitSweepRequest request;
  ERODE_ASSIGN_OR_RETURN(*request.mutable_spec(),
                         spec.UploadInputs(std::bind_front(&Session::Upload, &session)));
  *request.mutable_options() = arguments.options;
  // Otherwise a standing CPU worker could plan it, and leave the GPUs nothing to take.
  if (!arguments.dry_run && arguments.options.device_kind().empty() && AsksForGpus(arguments.slurm))
    request.mutable_options()->set_device_kind("cuda");
  request.set_dry_run(arguments.dry_run);
  request.set_no_reuse(arguments.no_reuse);
  request.set_join_unfinished(join_unfinished);
  absl::StatusOr<v1::Sweep> sweep = session.Submit(std::move(request));
  if (!sweep.ok()) return spec.source().Locate(sweep.status());
  return sweep;
}

absl::Status PrintPlan(Session& session, const v1::Sweep& sweep) {
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse planned, session.Get(sweep.id()));
  CostEstimate cost;
  ERODE_RETURN_IF_ERROR(
      session.ForEachRun(sweep.id(), Session::Detail::kMetrics, [&](const v1::Run& run) {
        cost.Add(run);
        return absl::OkStatus();
      }));
  std::cout << "The sweep has " << Count(sweep.runs().total(), "run") << "; "
            << sweep.runs().reused() << " would be reused.\n";
  if (const v1::Sweep::Counts& models = sweep.trainings(); models.total() > 0) {
    std::cout << "It trains " << Count(models.total(), "model") << "; " << models.reused()
              << " would be reused.\n";
  }
  std::cout << DescribeModels(planned.plan());
  ERODE_RETURN_IF_ERROR(PrintRuns(session, sweep.id(), /*json=*/false));
  // The cost comes last, where a long listing does not push it off the screen.
  std::cout << DescribeLayers(planned.plan()) << '\n' << cost.Render(planned.plan());
  return absl::OkStatus();
}

absl::StatusOr<int> DryRun(Session& session, const LoadedSpec& spec, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep queued,
                         Queue(session, spec, arguments, /*join_unfinished=*/false));
  // A cluster whose workers all come through Slurm has none to plan it.
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep,
                         Attend(session, queued, arguments.pool, Unserved::kStartWorker));
  if (!sweep.has_end_time()) {
    ERODE_RETURN_IF_ERROR(session.CallOn(&Sweeps::CancelSweep, sweep.id()).status());
    return StoppedStatus();
  }
  ERODE_RETURN_IF_ERROR(spec.source().Locate(Verdict(sweep).status()));
  ERODE_RETURN_IF_ERROR(PrintPlan(session, sweep));
  return 0;
}

absl::StatusOr<int> Run(const std::string& server, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Load(arguments.spec, arguments.overrides, arguments.paths));
  CatchStopSignals();
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  if (arguments.dry_run) return DryRun(*session, spec, arguments);
  if (!arguments.output.empty()) {
    // Found out now, and not after the sweep.
    const absl::Status made = CreateFolder(arguments.output);
    if (!made.ok()) return BadInput("--output: ", made.message());
  }
  ERODE_ASSIGN_OR_RETURN(v1::Sweep sweep,
                         Queue(*session, spec, arguments, /*join_unfinished=*/true));
  if (sweep.state() != v1::Sweep::STATE_PLANNING) {
    std::cerr << "Picking up sweep " << sweep.id() << " at " << DescribeWork(sweep) << '\n';
  }
  if (sweep.state() == v1::Sweep::STATE_PAUSED) {
    ERODE_ASSIGN_OR_RETURN(const auto resumed, session->CallOn(&Sweeps::ResumeSweep, sweep.id()));
    sweep = resumed.sweep();
  }
  ERODE_ASSIGN_OR_RETURN(sweep, Attend(*session, sweep, arguments.pool));
  if (!HasSettled(sweep)) return Leave(*session, sweep);
  ERODE_RETURN_IF_ERROR(spec.source().Locate(Verdict(sweep).status()));
  // The files come first, so that a closed pipe on stdout cannot cost them.
  if (!arguments.output.empty()) {
    ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session->Get(sweep.id()));
    ERODE_RETURN_IF_ERROR(ExportSweep(*session, found, arguments.output));
  }
  return PrintEnding(*session, sweep);
}

// Takes the sweep away again if it gets no workers.
absl::Status StartThroughSlurm(Session& session, int64_t sweep_id, const SlurmOptions& slurm) {
  const absl::StatusOr<int64_t> job = stop_signal == 0
                                          ? SubmitWorkers(session.address(), sweep_id, slurm)
                                          : absl::CancelledError("interrupted");
  if (job.ok()) {
    std::cerr << "Slurm job " << *job << " has " << Count(slurm.workers, "worker")
              << " for it; `erode watch " << sweep_id << "` follows it.\n";
    return absl::OkStatus();
  }
  absl::Status undone = session.CallOn(&Sweeps::CancelSweep, sweep_id).status();
  if (undone.ok()) undone = session.CallOn(&Sweeps::DeleteSweep, sweep_id).status();
  return {job.status().code(),
          absl::StrCat(job.status().message(),
                       undone.ok() ? ", so nothing was queued"
                                   : absl::StrCat(", and sweep ", sweep_id,
                                                  " could not be removed: ", undone.message()))};
}

absl::StatusOr<int> Submit(const std::string& server, const Arguments& arguments) {
  if (arguments.dry_run) return Run(server, arguments);
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Load(arguments.spec, arguments.overrides, arguments.paths));
  const bool slurm = arguments.slurm.workers > 0;
  if (slurm) {
    ERODE_RETURN_IF_ERROR(CheckSlurm(server, arguments.slurm));
    CatchStopSignals();
  }
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  if (!session->HasStandingWorkers()) {
    return BadInput("nothing would run the sweep; start `erode up` first, or use `erode run`");
  }
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep,
                         Queue(*session, spec, arguments, /*join_unfinished=*/false));
  if (slurm) ERODE_RETURN_IF_ERROR(StartThroughSlurm(*session, sweep.id(), arguments.slurm));
  std::cout << sweep.id() << '\n';
  return 0;
}

}  // namespace

void AddLaunchCommands(CommandLine& line) {
  const auto run = line.Add(line.root(), "run", "Do a sweep and show its results", Run);
  const auto submit = line.Add(line.root(), "submit", "Queue a sweep and print its id", Submit);
  for (const auto [command, arguments] : {run, submit}) {
    command.add_option("SPEC", arguments.spec, "A YAML or JSON file")->required();
    AddOverrides(command, arguments.overrides);
    command.add_flag("--no-reuse", arguments.no_reuse, "Compute results that are already stored");
    command.add_flag("--dry-run", arguments.dry_run, "List the runs, tensors and cost, and stop");
    command.add_flag("--in-place", arguments.paths.in_place,
                     "Upload nothing: a worker reads the inputs, under your data roots");
    AddSweepOptions(command, arguments.options);
  }
  run.command.add_option("-o,--output", run.arguments.output, "Export the results to this folder");
  AddPoolOptions(run.command, run.arguments.pool);
  AddSlurmOptions(line, submit.command, "--slurm", submit.arguments.slurm);
}

}  // namespace erode
