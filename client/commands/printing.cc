#include "client/commands/printing.h"

#include <iostream>

#include "client/axes.h"
#include "client/display/describe.h"
#include "client/display/dose_summary.h"
#include "client/display/text_table.h"
#include "common/status.h"

namespace erode {

std::string Headline(const v1::Sweep& sweep) {
  std::string text = absl::StrCat("Sweep ", sweep.id(), " (", Printable(sweep.name()), ") ",
                                  StateName(sweep.state()));
  if (sweep.has_end_time()) {
    const auto time = [](const google::protobuf::Timestamp& stamp) {
      return absl::Seconds(stamp.seconds()) + absl::Nanoseconds(stamp.nanos());
    };
    absl::StrAppend(&text, " after ",
                    DescribeDuration(time(sweep.end_time()) - time(sweep.create_time())));
  }
  return absl::StrCat(text, ": ", DescribeWork(sweep));
}

absl::Status PrintSummary(Session& session, int64_t sweep_id) {
  DoseSummary summary;
  ERODE_RETURN_IF_ERROR(
      session.ForEachRun(sweep_id, /*include_tables=*/false, [&](const v1::Run& run) {
        summary.Add(run);
        return absl::OkStatus();
      }));
  if (const std::string text = summary.Render(); !text.empty()) std::cout << '\n' << text;
  return absl::OkStatus();
}

absl::Status PrintRuns(Session& session, int64_t sweep_id, bool json) {
  const std::vector<std::string> axes = AxisNames();
  std::vector<TextRow> rows = {{"run"}};
  rows[0].insert(rows[0].end(), axes.begin(), axes.end());
  rows[0].insert(rows[0].end(), {"state", "error"});
  ERODE_RETURN_IF_ERROR(
      session.ForEachRun(sweep_id, /*include_tables=*/false, [&](const v1::Run& run) {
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

}  // namespace erode
