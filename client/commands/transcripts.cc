// The command that prints what the models of a sweep wrote.
#include <iostream>

#include <absl/strings/str_replace.h>

#include "client/axes.h"
#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/commands/printing.h"
#include "client/display/transcript_views.h"
#include "client/transcript_filter.h"
#include "common/status.h"

namespace erode {
namespace {

struct Arguments {
  int64_t id = 0;
  bool json = false;
  // By the name of an axis or another filter, the values to keep.
  std::map<std::string, std::vector<std::string>> filters;
};

absl::StatusOr<int> Transcripts(const std::string& server, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(TranscriptFilter filter, TranscriptFilter::Parse(arguments.filters));
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  ERODE_ASSIGN_OR_RETURN(const v1::GetSweepResponse sweep, session->Get(arguments.id));
  if (sweep.sweep().restricted()) return NotYours(sweep.sweep(), "read its transcripts");
  const bool compare = !arguments.filters.at("item").empty();
  SideBySide table;
  bool found = false;
  const auto print = [&](const Transcript& transcript) {
    if (!filter.Admits(transcript)) return absl::OkStatus();
    found = true;
    if (arguments.json) {
      std::cout << transcript.ToJson();
    } else if (compare) {
      table.Add(transcript);
      if (table.IsFull()) std::cout << table.Take();
    } else {
      std::cout << DescribeTranscript(transcript);
    }
    return std::cout ? absl::OkStatus() : absl::DataLossError("cannot write the output");
  };
  TranscriptReader reader(*session);
  ERODE_RETURN_IF_ERROR(
      session->ForEachRun(arguments.id, Session::Detail::kTables, [&](const v1::Run& run) {
        return filter.Admits(run) ? reader.ForEach(run, print) : absl::OkStatus();
      }));
  std::cout << table.Take();
  ERODE_RETURN_IF_ERROR(filter.CheckNames());
  if (!found) {
    std::cerr << "No transcript matches. They come from the finished runs of a `generation`, or of "
                 "a battery with `scoring: generation`.\n";
  }
  return 0;
}

}  // namespace

void AddTranscriptsCommand(CommandLine& line) {
  const auto [command, arguments] =
      line.Add(line.root(), "transcripts", "Print what a sweep's models wrote", Transcripts);
  AddSweepId(command, arguments.id);
  command.add_flag("--json", arguments.json, "Print the lines of transcripts.jsonl");
  const auto add_filter = [&](const std::string& name, const std::string& help) {
    command
        .add_option("--" + absl::StrReplaceAll(name, {{"_", "-"}}), arguments.filters[name], help)
        ->allow_extra_args(false)
        ->group("Filters (repeat one to allow several values)");
  };
  add_filter("item", "An item's id. Shows its responses side by side");
  add_filter("symptom", "A symptom, such as loop, or none");
  add_filter("dose", "A number or a range A..B, on any axis of doses. 0 is the intact model");
  for (const std::string& axis : AxisNames()) add_filter(axis, "A value of this axis");
  add_filter("run", "A run's id");
  add_filter("evaluation", "An evaluation's name");
}

}  // namespace erode
