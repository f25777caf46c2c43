#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <thread>

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>

#include "worker/runtime/coordinator_link.h"

namespace erode {

// Keeps the worker's lease alive from a thread of its own, however long a run takes. Thread-safe.
class LeaseKeeper {
 public:
  // Sets `lost` when the coordinator says that the lease holds nothing more.
  LeaseKeeper(CoordinatorLink& link, std::atomic<bool>& lost);
  ~LeaseKeeper();

  // Starts on a new lease and clears `lost`. After Close, hands the lease back and returns false.
  bool Hold(const v1::Lease& lease);

  // Ends the lease, if there is one, handing back its unfinished tasks. Returns false after Close.
  bool Release();

  // Releases, and holds no lease from now on.
  void Close();

  // Says what the worker is doing, with the next heartbeat.
  void SetActivity(std::string_view activity);

 private:
  void Beat();

  CoordinatorLink& link_;
  std::atomic<bool>& lost_;
  absl::Mutex mutex_;
  // 0 without a lease.
  int64_t lease_id_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Duration interval_ ABSL_GUARDED_BY(mutex_);
  std::string activity_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace erode
