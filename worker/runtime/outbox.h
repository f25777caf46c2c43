#pragma once

#include <deque>
#include <thread>

#include <absl/base/thread_annotations.h>
#include <absl/functional/function_ref.h>
#include <absl/synchronization/mutex.h>

#include "worker/runtime/coordinator_link.h"

namespace erode {

// Sends how tasks ended, from a thread of its own, so that neither a long run nor an outage holds
// the other up. It sends them whatever has become of their lease. Thread-safe.
class Outbox {
 public:
  explicit Outbox(CoordinatorLink& link) : link_(link), thread_([this] { Send(); }) {}
  // Waits until all is sent.
  ~Outbox();

  // An outcome that the coordinator refuses is reported as a failure.
  void Add(int64_t lease_id, v1::Outcome outcome);
  void Fail(int64_t lease_id, int64_t task_id, const absl::Status& error, bool bad_input = false);

  // Calls `send` on this thread, for finished work that Flush is to wait for too.
  absl::Status Deliver(absl::FunctionRef<absl::Status()> send);

  // Waits until all is sent. Returns false if the time ran out first.
  bool Flush(absl::Duration timeout = absl::InfiniteDuration());

 private:
  struct Finished {
    int64_t lease_id;
    v1::Outcome outcome;
  };

  void Send();
  void Record(absl::Span<const Finished> batch);

  CoordinatorLink& link_;
  absl::Mutex mutex_;
  std::deque<Finished> finished_ ABSL_GUARDED_BY(mutex_);
  std::deque<v1::ReportFailureRequest> failures_ ABSL_GUARDED_BY(mutex_);
  // Those in the queues, and those on their way.
  int64_t unsent_ ABSL_GUARDED_BY(mutex_) = 0;
  int flushing_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

// The first line of an error, as printable text. LibTorch's go on with a stack trace.
std::string Summary(const absl::Status& error);

}  // namespace erode
