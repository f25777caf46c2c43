// The commands that tell how things stand: watch, list, show and workers.
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/commands/printing.h"
#include "client/display/describe.h"
#include "client/display/progress.h"
#include "client/follow.h"
#include "common/status.h"
#include "common/text_table.h"

namespace erode {
namespace {

struct Arguments {
  int64_t id = 0;
  bool json = false;
  // Of show.
  bool runs = false;
  bool table = false;
  // Of list.
  int limit = 20;
};

absl::StatusOr<int> Watch(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session.Get(arguments.id));
  if (!HasSettled(found.sweep()) && found.sweep().workers() == 0 && !session.HasStandingWorkers()) {
    std::cerr << "No worker has this sweep; `erode resume " << arguments.id
              << "` or `erode up` would go on with it.\n";
  }
  std::optional<ProgressDisplay> progress(std::in_place);
  std::string shown;
  const auto show = [&](const v1::Sweep& now) {
    if (!arguments.json) {
      progress->Show(now);
    } else if (const std::string line = ToJson(now, /*indent=*/false);
               std::exchange(shown, line) != line) {
      std::cout << line << std::flush;
    }
    return absl::OkStatus();
  };
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, Follow(session, found.sweep(), show));
  progress.reset();
  return arguments.json ? Verdict(sweep) : PrintEnding(session, sweep);
}

absl::StatusOr<int> List(Session& session, const Arguments& arguments) {
  v1::ListSweepsResponse all;
  v1::ListSweepsRequest request;
  do {
    request.set_page_size(arguments.limit - all.sweeps_size());
    ERODE_ASSIGN_OR_RETURN(const auto page, session.Call(&Sweeps::ListSweeps, request));
    all.mutable_sweeps()->MergeFrom(page.sweeps());
    all.set_next_page_token(page.next_page_token());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.sweeps_size() < arguments.limit);

  if (arguments.json) {
    std::cout << ToJson(all, /*indent=*/true);
    return 0;
  }
  std::vector<TextRow> rows = {
      {"sweep", "name", "owner", "schedule", "submitted", "state", "progress", "held up"}};
  for (const v1::Sweep& sweep : all.sweeps()) {
    rows.push_back({absl::StrCat(sweep.id()), sweep.name(), DescribeOwner(sweep.owner()),
                    sweep.schedule(), DescribeTime(sweep.create_time()), StateName(sweep.state()),
                    DescribeWork(sweep), sweep.obstacle()});
  }
  std::cout << (all.sweeps().empty() ? "No sweeps yet.\n" : RenderTable(rows));
  if (!all.next_page_token().empty())
    std::cerr << "There are older sweeps; raise --limit to see them.\n";
  return 0;
}

void PrintState(const v1::GetSweepResponse& found) {
  const v1::Sweep& sweep = found.sweep();
  std::cout << Headline(sweep) << '\n' << DescribeDetails(sweep) << DescribeModels(found.plan());
  if (!sweep.error().empty()) std::cout << Printable(sweep.error()) << '\n';
  for (const v1::GetSweepResponse::Extension& extension : found.extensions()) {
    if (!extension.planned()) {
      std::cout << "An extension is yet to be planned.\n";
    } else if (!extension.error().empty()) {
      std::cout << "An extension was refused: " << Printable(extension.error()) << '\n';
    }
  }
  for (const v1::Sweep::RunError& error : sweep.run_errors()) {
    std::cout << "run " << error.run_id() << ": " << Printable(error.message()) << '\n';
  }
}

absl::StatusOr<int> Show(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session.Get(arguments.id));
  if (!arguments.json) PrintState(found);
  if (arguments.runs) {
    ERODE_RETURN_IF_ERROR(PrintRuns(session, arguments.id, arguments.json));
  } else if (arguments.json) {
    std::cout << ToJson(found, /*indent=*/true);
  } else {
    ERODE_RETURN_IF_ERROR(PrintSummary(session, found.sweep(),
                                       arguments.table ? Patience::kWhole : Patience::kQuick));
  }
  return 0;
}

std::string StateOf(const v1::WorkerStatus& worker) {
  if (!worker.fault().empty()) return "broken";
  return worker.sweep_id() != 0 ? absl::StrCat("on sweep ", worker.sweep_id()) : "idle";
}

absl::StatusOr<int> Workers(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto listed,
                         session.Call(&Sweeps::ListWorkers, v1::ListWorkersRequest()));
  if (arguments.json) {
    std::cout << ToJson(listed, /*indent=*/true);
    return 0;
  }
  std::vector<TextRow> rows = {
      {"worker", "devices", "memory", "only for", "started", "state", "note"}};
  for (const v1::WorkerStatus& worker : listed.workers()) {
    rows.push_back({worker.name(), worker.devices(),
                    worker.memory_bytes() > 0 ? DescribeBytes(worker.memory_bytes()) : "",
                    worker.serves(), DescribeTime(worker.start_time()), StateOf(worker),
                    worker.fault().empty() ? worker.activity() : worker.fault()});
  }
  std::cout << (listed.workers().empty() ? "No worker is connected.\n" : RenderTable(rows));
  return 0;
}

}  // namespace

void AddInspectCommands(CommandLine& line) {
  const auto watch = line.Add(line.root(), "watch", "Follow a sweep to its end", Watch);
  const auto list = line.Add(line.root(), "list", "List sweeps, newest first", List);
  const auto show = line.Add(line.root(), "show", "Show a sweep's state and results", Show);
  const auto workers = line.Add(line.root(), "workers", "List the workers", Workers);
  for (const auto [command, arguments] : {watch, show}) AddSweepId(command, arguments.id);
  for (const auto [command, arguments] : {watch, list, show, workers})
    AddJsonFlag(command, arguments.json);
  list.command.add_option("--limit", list.arguments.limit, "How many")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  show.command.add_flag("--runs", show.arguments.runs, "List each run");
  show.command.add_flag("--table", show.arguments.table, "Summarise it, however large it is")
      ->excludes("--runs")
      ->excludes("--json");
}

}  // namespace erode
