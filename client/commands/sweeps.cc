// The commands about sweeps that have been submitted.
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/printing.h"
#include "client/display/describe.h"
#include "client/display/progress.h"
#include "client/display/text_table.h"
#include "client/export.h"
#include "client/follow.h"
#include "common/status.h"

namespace erode {

absl::StatusOr<int> WatchCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session->Get(arguments.id));
  if (!found.sweep().has_end_time() && found.sweep().workers() == 0 &&
      !session->HasStandingWorkers()) {
    std::cerr
        << "No worker has this sweep; `erode up` or the same `erode run` would go on with it.\n";
  }
  std::optional<ProgressDisplay> progress(std::in_place);
  std::string shown;
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep,
                         Follow(*session, found.sweep(), [&](const v1::Sweep& now) {
                           if (!arguments.json) {
                             progress->Show(now);
                           } else if (const std::string line = ToJson(now, /*indent=*/false);
                                      std::exchange(shown, line) != line) {
                             std::cout << line << std::flush;
                           }
                           return absl::OkStatus();
                         }));
  progress.reset();
  ERODE_ASSIGN_OR_RETURN(const int verdict, Verdict(sweep));
  if (!arguments.json) {
    std::cout << Headline(sweep) << '\n';
    ERODE_RETURN_IF_ERROR(PrintSummary(*session, sweep.id()));
  }
  return verdict;
}

absl::StatusOr<int> ListCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  v1::ListSweepsResponse all;
  v1::ListSweepsRequest request;
  do {
    request.set_page_size(arguments.limit - all.sweeps_size());
    ERODE_ASSIGN_OR_RETURN(const v1::ListSweepsResponse page, session->List(request));
    all.mutable_sweeps()->MergeFrom(page.sweeps());
    all.set_next_page_token(page.next_page_token());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.sweeps_size() < arguments.limit);

  if (arguments.json) {
    std::cout << ToJson(all, /*indent=*/true);
    return 0;
  }
  std::vector<TextRow> rows = {{"sweep", "name", "submitted", "state", "progress"}};
  for (const v1::Sweep& sweep : all.sweeps()) {
    rows.push_back({absl::StrCat(sweep.id()), sweep.name(), DescribeTime(sweep.create_time()),
                    StateName(sweep.state()), DescribeWork(sweep)});
  }
  std::cout << (all.sweeps().empty() ? "No sweeps yet.\n" : RenderTable(rows));
  if (!all.next_page_token().empty())
    std::cerr << "There are older sweeps; raise --limit to see them.\n";
  return 0;
}

absl::StatusOr<int> ShowCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session->Get(arguments.id));
  if (!arguments.json) {
    std::cout << Headline(found.sweep()) << '\n' << DescribeModels(found.plan());
    if (!found.sweep().error().empty()) std::cout << Printable(found.sweep().error()) << '\n';
    for (const v1::Sweep::RunError& error : found.sweep().run_errors()) {
      std::cout << "run " << error.run_id() << ": " << Printable(error.message()) << '\n';
    }
  }
  if (arguments.list_runs) {
    ERODE_RETURN_IF_ERROR(PrintRuns(*session, arguments.id, arguments.json));
  } else if (arguments.json) {
    std::cout << ToJson(found, /*indent=*/true);
  } else {
    ERODE_RETURN_IF_ERROR(PrintSummary(*session, arguments.id));
  }
  return 0;
}

absl::StatusOr<int> CancelCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, session->Cancel(arguments.id));
  std::cout << Headline(sweep) << '\n';
  return 0;
}

absl::StatusOr<int> ExportCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse found, session->Get(arguments.id));
  ERODE_RETURN_IF_ERROR(ExportSweep(*session, arguments.id, arguments.output));
  if (found.sweep().state() != v1::Sweep::STATE_SUCCEEDED) {
    std::cerr << Headline(found.sweep()) << ". Only the runs that are done were exported.\n";
  }
  return 0;
}

absl::StatusOr<int> CheckpointCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
  ERODE_ASSIGN_OR_RETURN(
      Process worker,
      Process::Start({.arguments = {ProgramPath("erode-worker"), "--server", session->address(),
                                    "checkpoint", absl::StrCat(arguments.id),
                                    std::filesystem::absolute(arguments.output)}}));
  const int end = worker.Wait();
  if (end < 0) return absl::InternalError(absl::StrCat("erode-worker was killed by signal ", -end));
  return end;
}

}  // namespace erode
