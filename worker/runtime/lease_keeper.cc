#include "worker/runtime/lease_keeper.h"

#include <utility>

namespace erode {

LeaseKeeper::LeaseKeeper(CoordinatorLink& link, std::atomic<bool>& abandon)
    : link_(link), abandon_(abandon), thread_([this] { Beat(); }) {}

LeaseKeeper::~LeaseKeeper() {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
}

void LeaseKeeper::Hold(const v1::Lease& lease) {
  const absl::MutexLock lock(mutex_);
  lease_id_ = lease.id();
  interval_ = std::min(absl::Milliseconds(lease.duration_ms()) / 5, absl::Seconds(1));
  activity_.clear();
  lost_ = false;
}

bool LeaseKeeper::GoOn() {
  const absl::MutexLock lock(mutex_);
  abandon_ = lost_ || stopped_;
  return !abandon_;
}

void LeaseKeeper::Release() {
  mutex_.lock();
  const int64_t id = std::exchange(lease_id_, 0);
  mutex_.unlock();
  if (id != 0) link_.Release(id).IgnoreError();
}

void LeaseKeeper::Stop() {
  const absl::MutexLock lock(mutex_);
  abandon_ = stopped_ = true;
}

void LeaseKeeper::SetActivity(std::string_view activity) {
  const absl::MutexLock lock(mutex_);
  activity_ = activity;
}

void LeaseKeeper::Beat() {
  const absl::MutexLock lock(mutex_);
  while (!closed_) {
    const int64_t id = lease_id_;
    const auto moved_on = [&] { return closed_ || lease_id_ != id; };
    if (mutex_.AwaitWithTimeout(absl::Condition(&moved_on),
                                id == 0 ? absl::InfiniteDuration() : interval_)) {
      continue;
    }
    const std::string activity = activity_;
    mutex_.unlock();
    const absl::StatusOr<bool> held = link_.Heartbeat(id, activity);
    mutex_.lock();
    if (lease_id_ == id && !held.value_or(true)) abandon_ = lost_ = true;
  }
}

}  // namespace erode
