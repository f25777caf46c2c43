#include "client/commands/printing.h"

#include <iostream>

#include "client/axes.h"
#include "client/display/describe.h"
#include "client/display/dose_summary.h"
#include "client/display/largest_drifts.h"
#include "common/status.h"
#include "common/text_table.h"

namespace erode {
namespace {

// The most that a quick summary reads, for `show` to answer within 100 ms.
constexpr int64_t kQuickRuns = 1000;
constexpr int64_t kQuickDrifts = 2000;

void PrintParagraph(const std::string& text) {
  if (!text.empty()) std::cout << '\n' << text;
}

void PrintLeftOut(const v1::Sweep& sweep, std::string_view what) {
  std::cout << "\n`erode show " << sweep.id() << " --table` prints " << what << ".\n";
}

absl::Status PrintDrifts(Session& session, const v1::Sweep& sweep, const DoseSummary& summary,
                         Patience patience) {
  LargestDrifts drifts;
  int64_t rows = 0;
  absl::Status status = session.ForEachDrift(sweep.id(), [&](const v1::Drift& drift) {
    if (summary.Covers(drift)) drifts.Add(drift);
    return patience == Patience::kQuick && ++rows > kQuickDrifts ? absl::CancelledError()
                                                                 : absl::OkStatus();
  });
  if (rows > kQuickDrifts) {
    PrintLeftOut(sweep, "its largest drifts");
    return absl::OkStatus();
  }
  if (status.ok()) PrintParagraph(drifts.Render());
  return status;
}

}  // namespace

absl::Status PrintSummary(Session& session, const v1::Sweep& sweep, Patience patience) {
  if (sweep.runs().done() == 0) return absl::OkStatus();
  if (patience == Patience::kQuick && sweep.runs().done() > kQuickRuns) {
    PrintLeftOut(sweep, "the table by dose of its " + Count(sweep.runs().done(), "finished run"));
    return absl::OkStatus();
  }
  DoseSummary summary;
  ERODE_RETURN_IF_ERROR(
      session.ForEachRun(sweep.id(), Session::Detail::kHeadlines, [&](const v1::Run& run) {
        summary.Add(run);
        return absl::OkStatus();
      }));
  PrintParagraph(summary.Render());
  if (sweep.schedule().empty() || !sweep.has_end_time()) return absl::OkStatus();
  return PrintDrifts(session, sweep, summary, patience);
}

absl::Status PrintRuns(Session& session, int64_t sweep_id, bool json) {
  const std::vector<std::string> axes = AxisNames();
  std::vector<TextRow> rows = {{"run"}};
  rows[0].insert(rows[0].end(), axes.begin(), axes.end());
  rows[0].insert(rows[0].end(), {"state", "error"});
  ERODE_RETURN_IF_ERROR(
      session.ForEachRun(sweep_id, Session::Detail::kMetrics, [&](const v1::Run& run) {
        if (json) {
          std::cout << ToJson(run, /*indent=*/false);
          return absl::OkStatus();
        }
        // A dry run's runs are not kept, so their numbers would mislead.
        const bool dry = run.state() == v1::Run::STATE_SKIPPED;
        TextRow& row = rows.emplace_back(TextRow{dry ? "" : absl::StrCat(run.id())});
        for (const std::string& axis : axes) row.push_back(AxisOf(run, axis));
        std::string state = dry ? "" : StateName(run.state());
        row.push_back(run.reused() ? "reused" : std::move(state));
        row.push_back(run.error());
        return absl::OkStatus();
      }));
  if (rows.size() > 1) std::cout << '\n' << RenderTable(std::move(rows));
  return absl::OkStatus();
}

absl::StatusOr<int> Verdict(const v1::Sweep& sweep) {
  if (sweep.state() == v1::Sweep::STATE_REJECTED) return BadInput(sweep.error());
  if (sweep.state() == v1::Sweep::STATE_FAILED && !sweep.error().empty()) {
    return absl::InternalError(sweep.error());
  }
  return sweep.state() == v1::Sweep::STATE_SUCCEEDED ? 0 : 1;
}

absl::Status NotYours(const v1::Sweep& sweep, std::string_view deed) {
  return absl::PermissionDeniedError(absl::StrCat("sweep ", sweep.id(), " belongs to ",
                                                  sweep.owner(), "; only its owner and admins may ",
                                                  deed));
}

absl::StatusOr<int> PrintEnding(Session& session, const v1::Sweep& sweep) {
  ERODE_ASSIGN_OR_RETURN(const int verdict, Verdict(sweep));
  std::cout << Headline(sweep) << '\n' << DescribeDetails(sweep);
  ERODE_RETURN_IF_ERROR(PrintSummary(session, sweep, Patience::kWhole));
  if (!sweep.restricted() && sweep.runs().failed() + sweep.trainings().failed() > 0) {
    std::cerr << "Once the cause is mended, `erode retry " << sweep.id()
              << "` tries what failed again" << (sweep.has_end_time() ? "" : " and goes on")
              << ".\n";
  }
  return verdict;
}

}  // namespace erode
