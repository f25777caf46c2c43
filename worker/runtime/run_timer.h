#pragma once

#include <functional>
#include <thread>

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

namespace erode {

// Watches one run's time from a thread of its own, on which it calls the functions that it is
// given.
class RunTimer {
 public:
  // Calls `late` once `limit` has passed, and `stuck` if the run then goes on for `grace` more.
  RunTimer(absl::Duration limit, absl::Duration grace, std::function<void()> late,
           std::function<void()> stuck);
  ~RunTimer() { Stop(); }

  // Says that the run is over, and waits for a call under way. Returns whether it was in time.
  bool Stop();

 private:
  bool AwaitEnd(absl::Duration timeout);

  absl::Mutex mutex_;
  bool over_ ABSL_GUARDED_BY(mutex_) = false;
  bool in_time_ = true;
  std::thread thread_;
};

}  // namespace erode
