#include "worker/runtime/run_timer.h"

#include <utility>

namespace erode {

RunTimer::RunTimer(absl::Duration limit, absl::Duration grace, std::function<void()> late,
                   std::function<void()> stuck)
    : thread_([this, limit, grace, late = std::move(late), stuck = std::move(stuck)] {
        if (AwaitEnd(limit)) return;
        in_time_ = false;
        late();
        if (!AwaitEnd(grace)) stuck();
      }) {}

bool RunTimer::AwaitEnd(absl::Duration timeout) {
  const absl::MutexLock lock(mutex_);
  return mutex_.AwaitWithTimeout(absl::Condition(&over_), timeout);
}

bool RunTimer::Stop() {
  mutex_.lock();
  over_ = true;
  mutex_.unlock();
  if (thread_.joinable()) thread_.join();
  return in_time_;
}

}  // namespace erode
