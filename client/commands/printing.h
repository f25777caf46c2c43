// Output that several commands share.
#pragma once

#include <absl/status/statusor.h>

#include "client/session.h"

namespace erode {

// "Sweep 3 (quickstart) succeeded in 12s: 19/19 runs".
std::string Headline(const v1::Sweep& sweep);

// Prints the table and plots of the runs that are done.
absl::Status PrintSummary(Session& session, int64_t sweep_id);

// Prints a line for each run: a row of a table, or JSON.
absl::Status PrintRuns(Session& session, int64_t sweep_id, bool json);

// The exit status for a sweep that has ended, or the error that stopped its planning.
absl::StatusOr<int> Verdict(const v1::Sweep& sweep);

}  // namespace erode
