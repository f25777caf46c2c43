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
  // Sets `abandon` when the lease is lost: the coordinator says that it holds nothing more.
  LeaseKeeper(CoordinatorLink& link, std::atomic<bool>& abandon);
  ~LeaseKeeper();

  // Starts on a new lease.
  void Hold(const v1::Lease& lease);

  // Whether the lease's next task is to be begun. If it is, clears `abandon`.
  bool GoOn();

  // Ends the lease, if there is one, handing back its unfinished tasks.
  void Release();

  // Sets `abandon` for good. The lease is kept until it is released.
  void Stop();

  // Says what the worker is doing, with the next heartbeat.
  void SetActivity(std::string_view activity);

 private:
  void Beat();

  CoordinatorLink& link_;
  std::atomic<bool>& abandon_;
  absl::Mutex mutex_;
  // 0 without a lease.
  int64_t lease_id_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Duration interval_ ABSL_GUARDED_BY(mutex_);
  std::string activity_ ABSL_GUARDED_BY(mutex_);
  bool lost_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace erode
