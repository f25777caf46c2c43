// The command that prints what the models of a sweep wrote.
#include <iostream>

#include "client/commands/commands.h"
#include "client/display/transcript_views.h"
#include "client/transcript_filter.h"
#include "common/status.h"

namespace erode {

absl::StatusOr<int> TranscriptsCommand(const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(TranscriptFilter filter, TranscriptFilter::Parse(arguments.filters));
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(arguments.server));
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
      session->ForEachRun(arguments.id, /*include_tables=*/true, [&](const v1::Run& run) {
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

}  // namespace erode
