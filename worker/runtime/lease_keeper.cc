#include "worker/runtime/lease_keeper.h"

#include <utility>

namespace erode {

LeaseKeeper::LeaseKeeper(CoordinatorLink& link, std::atomic<bool>& lost)
    : link_(link), lost_(lost), thread_([this] { Beat(); }) {}

LeaseKeeper::~LeaseKeeper() { Close(); }

bool LeaseKeeper::Hold(const v1::Lease& lease) {
  {
    const absl::MutexLock lock(mutex_);
    lease_id_ = lease.id();
    interval_ = std::min(absl::Milliseconds(lease.duration_ms()) / 5, absl::Seconds(1));
    activity_.clear();
    lost_ = closed_;
    if (!closed_) return true;
  }
  return Release();
}

bool LeaseKeeper::Release() {
  // The lock is kept through the call, so that the process cannot exit while one is under way.
  const absl::MutexLock lock(mutex_);
  if (lease_id_ != 0) link_.Release(std::exchange(lease_id_, 0)).IgnoreError();
  return !closed_;
}

void LeaseKeeper::Close() {
  {
    const absl::MutexLock lock(mutex_);
    closed_ = true;
    lost_ = true;
  }
  Release();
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
    if (lease_id_ == id && !held.value_or(true)) lost_ = true;
  }
}

}  // namespace erode
