#pragma once

#include <algorithm>
#include <string>

#include <absl/base/thread_annotations.h>
#include <absl/container/flat_hash_map.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

namespace erode {

// Holds each user to a rate of requests, of which they may save up ten seconds' worth. Thread-safe.
class RateLimiter {
 public:
  explicit RateLimiter(int per_second) : per_second_(per_second) {}

  // Counts a request, unless it is one too many.
  bool Admit(const std::string& user, absl::Time now) {
    const absl::MutexLock lock(mutex_);
    absl::Time& spent = spent_until_[user];
    const absl::Time next =
        std::clamp(spent, now - absl::Seconds(10), now) + absl::Seconds(1) / per_second_;
    if (next > now) return false;
    spent = next;
    return true;
  }

  int per_second() const { return per_second_; }

 private:
  const int per_second_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, absl::Time> spent_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace erode
