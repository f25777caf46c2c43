#include "client/display/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include "client/display/describe.h"
#include "common/files.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr int kBarWidth = 24;
// A log gets lines less often as time goes by, so that a day's is still short.
constexpr absl::Duration kShortestLogGap = absl::Seconds(5);
constexpr absl::Duration kLongestLogGap = absl::Minutes(5);
constexpr absl::Duration kLongWithoutWorkers = absl::Seconds(5);
constexpr absl::Duration kLongHeldUp = absl::Seconds(2);

std::string Bar(int64_t part, int64_t whole) {
  std::string bar;
  for (int i = 0; i < kBarWidth; ++i) bar += i < part * kBarWidth / whole ? "█" : "░";
  return bar;
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : terminal_(isatty(STDERR_FILENO) == 1 && Environment("TERM") != "dumb"),
      start_(absl::Now()),
      last_worker_seen_(start_),
      last_clear_(start_) {}

ProgressDisplay::~ProgressDisplay() { Erase(); }

void ProgressDisplay::Erase() {
  if (terminal_ && !std::exchange(shown_, "").empty()) std::cerr << "\r\033[K";
}

std::string ProgressDisplay::Status(const v1::Sweep& sweep, absl::Time now) const {
  const int64_t total = sweep.runs().total();
  std::string status =
      sweep.state() == v1::Sweep::STATE_PLANNING ? "planning" : DescribeWork(sweep);
  if (!sweep.activity().empty()) return absl::StrCat(status, ", ", Printable(sweep.activity()));
  if (sweep.state() == v1::Sweep::STATE_PAUSED) {
    return absl::StrCat(status, ", paused until `erode resume ", sweep.id(), "`");
  }
  // Not at once, since workers take a moment to start.
  if (!sweep.obstacle().empty() && now - last_clear_ > kLongHeldUp) {
    return absl::StrCat(status, ", held up: ", Printable(sweep.obstacle()));
  }
  if (now - last_worker_seen_ > kLongWithoutWorkers) return status + ", waiting for a worker";
  if (ended_ > ended_then_) {
    const absl::Duration each = (advanced_ - rate_since_) / (ended_ - ended_then_);
    const absl::Duration left = each * (total - ended_) - std::min(now - advanced_, each);
    absl::StrAppend(&status, ", ", DescribeDuration(left), " left");
  }
  return status;
}

void ProgressDisplay::Show(const v1::Sweep& sweep) {
  for (const v1::Sweep::RunError& error : sweep.run_errors()) {
    if (std::exchange(errors_[error.run_id()], error.message()) == error.message()) continue;
    Erase();
    std::cerr << "run " << error.run_id() << ": " << Printable(error.message()) << '\n';
  }
  if (sweep.has_end_time()) return;

  const absl::Time now = absl::Now();
  const v1::Sweep::Counts& runs = sweep.runs();
  const int64_t ended = runs.done() + runs.failed() + runs.cancelled();
  if (sweep.workers() > 0 || ended != ended_) last_worker_seen_ = now;
  if (sweep.obstacle().empty()) last_clear_ = now;
  if (std::exchange(ended_, ended) != ended) advanced_ = now;
  if (runs.total() > 0 && (rate_since_ > now || sweep.state() == v1::Sweep::STATE_PAUSED)) {
    rate_since_ = now;
    ended_then_ = ended;
  }

  std::string line = Status(sweep, now);
  if (terminal_) {
    const v1::Sweep::Counts& trainings = sweep.trainings();
    line = absl::StrCat(runs.total() > 0
                            ? Bar(ended, runs.total())
                            : Bar(trainings.done(), std::max<int64_t>(trainings.total(), 1)),
                        " ", DescribeDuration(now - start_), "  ", line);
    // With wrapping off, so that a narrow terminal keeps it to one line.
    if (line != shown_) std::cerr << absl::StrCat("\r\033[?7l", line, "\033[K\033[?7h");
    shown_ = line;
  } else if (line != shown_ &&
             now - shown_at_ >= std::clamp((now - start_) / 20, kShortestLogGap, kLongestLogGap) &&
             (runs.total() > 0 || line != "planning")) {
    std::cerr << absl::StrCat("sweep ", sweep.id(), ": ", line, "\n");
    shown_ = line;
    shown_at_ = now;
  }
}

}  // namespace erode
