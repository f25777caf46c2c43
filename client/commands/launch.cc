// The commands that start sweeps: run and submit.
#include <atomic>
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/printing.h"
#include "client/display/describe.h"
#include "client/display/progress.h"
#include "client/export.h"
#include "client/follow.h"
#include "client/spec_loader.h"
#include "common/signals.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

// The signal that asked this command to stop, or 0.
std::atomic<int> stop_signal = 0;

void CatchStopSignals() {
  OnStopSignal([](int signal) {
    // A second one does not wait for the tidying up, which happens without this process too.
    if (stop_signal.exchange(signal) != 0) std::_Exit(128 + signal);
  });
}

absl::StatusOr<v1::Sweep> Queue(Session& session, const LoadedSpec& spec,
                                const Arguments& arguments, bool join_unfinished) {
  v1::SubmitSweepRequest request;
  ERODE_ASSIGN_OR_RETURN(*request.mutable_spec(),
                         spec.UploadInputs(std::bind_front(&Session::Upload, &session)));
  request.set_dry_run(arguments.dry_run);
  request.set_no_reuse(arguments.no_reuse);
  request.set_join_unfinished(join_unfinished);
  absl::StatusOr<v1::Sweep> sweep = session.Submit(std::move(request));
  if (!sweep.ok()) return spec.source().Locate(sweep.status());
  return sweep;
}

// Shows progress until the sweep ends or a signal comes, and returns it as it then is. Starts
// workers for it if the user asked for some, or if there are no others.
absl::StatusOr<v1::Sweep> SeeThrough(Session& session, const v1::Sweep& queued,
                                     const PoolOptions& options) {
  std::optional<WorkerPool> pool;
  ProgressDisplay progress;
  v1::Sweep latest = queued;
  const absl::Status status =
      Follow(session, queued, [&](const v1::Sweep& sweep) {
        latest = sweep;
        progress.Show(sweep);
        if (stop_signal != 0) return absl::CancelledError();
        if (pool.has_value()) return pool->Tend();
        if (options == PoolOptions() && session.HasStandingWorkers()) return absl::OkStatus();
        ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
        ERODE_ASSIGN_OR_RETURN(WorkerPool started,
                               WorkerPool::Start(home, session.address(), options, sweep.id()));
        pool.emplace(std::move(started));
        return absl::OkStatus();
      }).status();
  if (stop_signal == 0) ERODE_RETURN_IF_ERROR(status);
  return latest;
}

absl::StatusOr<int> DryRun(Session& session, const LoadedSpec& spec, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep queued,
                         Queue(session, spec, arguments, /*join_unfinished=*/false));
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, SeeThrough(session, queued, arguments.pool));
  if (!sweep.has_end_time()) {
    ERODE_RETURN_IF_ERROR(session.Cancel(sweep.id()).status());
    return 128 + stop_signal;
  }
  ERODE_RETURN_IF_ERROR(spec.source().Locate(Verdict(sweep).status()));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse planned, session.Get(sweep.id()));
  std::cout << "The sweep has " << Count(sweep.runs().total(), "run") << "; "
            << sweep.runs().reused() << " would be reused.\n";
  if (const v1::Sweep::Counts& models = sweep.trainings(); models.total() > 0) {
    std::cout << "It trains " << Count(models.total(), "model") << "; " << models.reused()
              << " would be reused.\n";
  }
  std::cout << DescribeModels(planned.plan());
  ERODE_RETURN_IF_ERROR(PrintRuns(session, sweep.id(), /*json=*/false));
  std::cout << DescribeLayers(planned.plan());
  return 0;
}

}  // namespace

absl::StatusOr<int> RunCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Load(arguments.spec, arguments.overrides));
  CatchStopSignals();
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  if (arguments.dry_run) return DryRun(*session, spec, arguments);
  if (!arguments.output.empty()) {
    // Found out now, and not after the sweep.
    const absl::Status made = CreateFolder(arguments.output);
    if (!made.ok()) return BadInput("--output: ", made.message());
  }
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep queued,
                         Queue(*session, spec, arguments, /*join_unfinished=*/true));
  if (queued.state() != v1::Sweep::STATE_PLANNING) {
    std::cerr << "Picking up sweep " << queued.id() << " at " << DescribeWork(queued) << '\n';
  }
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, SeeThrough(*session, queued, arguments.pool));
  if (!sweep.has_end_time()) {
    std::cerr << "Left sweep " << sweep.id() << " at " << DescribeWork(sweep)
              << (session->HasStandingWorkers() ? "; it goes on" : "")
              << ". Run the same command to pick it up, or `erode cancel " << sweep.id() << "`.\n";
    return 128 + stop_signal;
  }
  const absl::StatusOr<int> verdict = Verdict(sweep);
  ERODE_RETURN_IF_ERROR(spec.source().Locate(verdict.status()));
  // The files come first, so that a closed pipe on stdout cannot cost them.
  if (!arguments.output.empty())
    ERODE_RETURN_IF_ERROR(ExportSweep(*session, sweep.id(), arguments.output));
  std::cout << Headline(sweep) << '\n';
  ERODE_RETURN_IF_ERROR(PrintSummary(*session, sweep.id()));
  return *verdict;
}

absl::StatusOr<int> SubmitCommand(const Arguments& arguments) {
  if (arguments.dry_run) return RunCommand(arguments);
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Load(arguments.spec, arguments.overrides));
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  if (!session->HasStandingWorkers()) {
    return BadInput("nothing would run the sweep; start `erode up` first, or use `erode run`");
  }
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep,
                         Queue(*session, spec, arguments, /*join_unfinished=*/false));
  std::cout << sweep.id() << '\n';
  return 0;
}

}  // namespace erode
