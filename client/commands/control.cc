// The commands that change a sweep: pause, resume, cancel, retry, extend and delete.
#include <iostream>

#include "client/attend.h"
#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/commands/printing.h"
#include "client/display/describe.h"
#include "client/follow.h"
#include "client/spec_loader.h"
#include "client/stop_signal.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

using Extension = v1::GetSweepResponse::Extension;

// How long `extend` waits for a worker to take up its planning, and how long if none can.
constexpr absl::Duration kWaitForPlanner = absl::Seconds(10);
constexpr absl::Duration kBriefWait = absl::Seconds(2);

struct Arguments {
  int64_t id = 0;
  PoolOptions pool;
  // Of extend.
  std::string spec;
  std::vector<std::string> overrides;
};

// For pause and cancel.
template <auto kMethod>
absl::StatusOr<int> Halt(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto response, session.CallOn(kMethod, arguments.id));
  std::cout << Headline(response.sweep()) << '\n';
  return 0;
}

// For resume and retry.
template <auto kMethod>
absl::StatusOr<int> GoOn(const std::string& server, const Arguments& arguments) {
  CatchStopSignals();
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  ERODE_ASSIGN_OR_RETURN(const auto response, session->CallOn(kMethod, arguments.id));
  if (response.sweep().has_end_time() || !NeedsOwnWorkers(*session, arguments.pool)) {
    std::cout << Headline(response.sweep()) << '\n' << DescribeDetails(response.sweep());
    return 0;
  }
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, Attend(*session, response.sweep(), arguments.pool));
  return HasSettled(sweep) ? PrintEnding(*session, sweep) : Leave(*session, sweep);
}

absl::StatusOr<int> Delete(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto freed, session.CallOn(&Sweeps::DeleteSweep, arguments.id));
  std::cout << "Deleted sweep " << arguments.id << ", which freed "
            << DescribeBytes(freed.size_bytes()) << ": " << Count(freed.results(), "result")
            << " and " << Count(freed.blobs(), "file") << " that nothing else uses.\n";
  return 0;
}

const Extension& FindExtension(const v1::GetSweepResponse& found, int64_t id) {
  const auto extension = std::ranges::find(found.extensions(), id, &Extension::id);
  return extension == found.extensions().end() ? Extension::default_instance() : *extension;
}

// Returns the sweep once the extension is planned, or once that does not seem near.
absl::StatusOr<v1::GetSweepResponse> AwaitPlanning(Session& session, int64_t sweep_id,
                                                   int64_t extension_id) {
  absl::Time last_worked_on = absl::Now();
  absl::Time explain_at = last_worked_on + kBriefWait;
  while (true) {
    ERODE_ASSIGN_OR_RETURN(v1::GetSweepResponse found, session.Get(sweep_id));
    const v1::Sweep& sweep = found.sweep();
    const absl::Time now = absl::Now();
    if (sweep.workers() > 0) last_worked_on = now;
    if (FindExtension(found, extension_id).planned() || stop_signal != 0 ||
        now - last_worked_on > (sweep.obstacle().empty() ? kWaitForPlanner : kBriefWait)) {
      return found;
    }
    if (now > explain_at) {
      std::cerr << "Waiting for a worker to plan the extension. Ctrl-C leaves it queued.\n";
      explain_at = absl::InfiniteFuture();
    }
    absl::SleepFor(absl::Milliseconds(100));
  }
}

std::string DescribeGrowth(const v1::Sweep& before, const v1::Sweep& after) {
  const int64_t runs = after.runs().total() - before.runs().total();
  const int64_t reused = after.runs().reused() - before.runs().reused();
  const int64_t models = after.trainings().total() - before.trainings().total();
  // Until then, the sweep's own runs were not counted.
  if (before.runs().total() == 0)
    return absl::StrCat("Extended sweep ", after.id(), ", now at ", DescribeWork(after));
  if (runs == 0 && models == 0)
    return absl::StrCat("Sweep ", after.id(), " has those runs already");
  return absl::StrCat("Added ", models > 0 ? Count(models, "model") + " to train and " : "",
                      runs > 0 ? Count(runs, "run") : "the runs that follow",
                      reused > 0 ? absl::StrCat(" (", reused, " reused)") : "", " to sweep ",
                      after.id());
}

absl::StatusOr<int> Extend(const std::string& server, const Arguments& arguments) {
  if (arguments.spec.empty() && arguments.overrides.empty()) {
    return BadInput("give a spec or --set, as in `erode extend ", arguments.id,
                    " --set grid.seeds=[4,5]`");
  }
  CatchStopSignals();
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse before, session->Get(arguments.id));
  if (before.sweep().restricted()) return NotYours(before.sweep(), "extend it");
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Amend(before.spec(), arguments.spec, arguments.overrides));
  v1::ExtendSweepRequest request;
  request.set_id(arguments.id);
  ERODE_ASSIGN_OR_RETURN(*request.mutable_spec(),
                         spec.UploadInputs(std::bind_front(&Session::Upload, session.get())));
  const auto queued = session->Call(&Sweeps::ExtendSweep, request);
  if (!queued.ok()) return spec.source().Locate(queued.status());

  const bool attend = NeedsOwnWorkers(*session, arguments.pool);
  if (attend) {
    ERODE_ASSIGN_OR_RETURN(const v1::Sweep left, Attend(*session, queued->sweep(), arguments.pool));
    if (!HasSettled(left)) return Leave(*session, left);
  }
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse after,
                         AwaitPlanning(*session, arguments.id, queued->extension_id()));
  const Extension& extension = FindExtension(after, queued->extension_id());
  if (!extension.error().empty()) return spec.source().Locate(BadInput(extension.error()));
  if (!extension.planned()) {
    std::cout << "The extension is queued; `erode show " << arguments.id
              << "` will tell how it went.\n";
  } else {
    std::cout << DescribeGrowth(before.sweep(), after.sweep()) << ".\n";
  }
  return attend ? PrintEnding(*session, after.sweep()) : 0;
}

}  // namespace

void AddControlCommands(CommandLine& line) {
  CLI::App& root = line.root();
  const auto pause =
      line.Add(root, "pause", "Start no more of a sweep's runs", Halt<&Sweeps::PauseSweep>);
  const auto resume =
      line.Add(root, "resume", "Go on with an unfinished sweep", GoOn<&Sweeps::ResumeSweep>);
  const auto cancel = line.Add(root, "cancel", "Stop a sweep, keeping its finished runs",
                               Halt<&Sweeps::CancelSweep>);
  const auto retry = line.Add(root, "retry", "Do a sweep's failed and cancelled runs again",
                              GoOn<&Sweeps::RetrySweep>);
  const auto extend = line.Add(root, "extend", "Add seeds, doses or models to a sweep", Extend);
  const auto remove = line.Add(root, "delete", "Delete a sweep that has ended, for good", Delete);
  for (const auto [command, arguments] : {pause, resume, cancel, retry, extend, remove})
    AddSweepId(command, arguments.id);
  extend.command.add_option("SPEC", extend.arguments.spec,
                            "Its runs are added. Default: the spec that was submitted");
  AddOverrides(extend.command, extend.arguments.overrides);
  for (const auto [command, arguments] : {resume, retry, extend})
    AddPoolOptions(command, arguments.pool);
}

}  // namespace erode
