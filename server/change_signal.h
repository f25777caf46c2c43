#pragma once

#include <cstdint>

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

namespace erode {

// Wakes calls that wait for the database to change. Thread-safe.
class ChangeSignal {
 public:
  // Read this before looking at the database, and pass it to Wait.
  uint64_t version() {
    const absl::MutexLock lock(mutex_);
    return version_;
  }

  void Notify() {
    const absl::MutexLock lock(mutex_);
    ++version_;
  }

  // Returns false if `timeout` passed with no change.
  bool Wait(uint64_t seen, absl::Duration timeout) {
    const auto changed = [&] { return version_ != seen; };
    const absl::MutexLock lock(mutex_);
    return mutex_.AwaitWithTimeout(absl::Condition(&changed), timeout);
  }

 private:
  absl::Mutex mutex_;
  uint64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace erode
