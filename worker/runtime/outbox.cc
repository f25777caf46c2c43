#include "worker/runtime/outbox.h"

#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <absl/log/log.h>

#include "common/text.h"

namespace erode {
namespace {

// Runs that finish sooner than this share a transaction.
constexpr absl::Duration kRecordEvery = absl::Milliseconds(500);
constexpr size_t kBatchBytes = 4 << 20;

}  // namespace

Outbox::~Outbox() {
  Flush();
  const absl::MutexLock lock(mutex_);
  closed_ = true;
}

void Outbox::Add(int64_t lease_id, v1::Outcome outcome) {
  const absl::MutexLock lock(mutex_);
  finished_.push_back({lease_id, std::move(outcome)});
  ++unsent_;
}

void Outbox::Fail(int64_t lease_id, int64_t task_id, const absl::Status& error, bool bad_input) {
  v1::ReportFailureRequest failure;
  failure.set_lease_id(lease_id);
  failure.set_task_id(task_id);
  failure.set_message(Summary(error));
  failure.set_bad_input(bad_input);
  LOG(WARNING) << "task " << task_id << " failed: " << failure.message();
  const absl::MutexLock lock(mutex_);
  failures_.push_back(std::move(failure));
  ++unsent_;
}

absl::Status Outbox::Deliver(absl::FunctionRef<absl::Status()> send) {
  const auto count = [this](int change) {
    const absl::MutexLock lock(mutex_);
    unsent_ += change;
  };
  count(1);
  const absl::Cleanup sent = [&] { count(-1); };
  return send();
}

bool Outbox::Flush(absl::Duration timeout) {
  const auto empty = [this] { return unsent_ == 0; };
  const absl::MutexLock lock(mutex_);
  ++flushing_;
  const bool flushed = mutex_.AwaitWithTimeout(absl::Condition(&empty), timeout);
  --flushing_;
  return flushed;
}

void Outbox::Send() {
  const auto has_work = [this] { return closed_ || !finished_.empty() || !failures_.empty(); };
  const auto urgent = [this] { return closed_ || flushing_ > 0 || !failures_.empty(); };
  const absl::MutexLock lock(mutex_);
  while (!closed_) {
    mutex_.Await(absl::Condition(&has_work));
    mutex_.AwaitWithTimeout(absl::Condition(&urgent), kRecordEvery);
    std::vector<Finished> batch;
    for (size_t bytes = 0; !finished_.empty() && bytes < kBatchBytes; finished_.pop_front()) {
      bytes += batch.emplace_back(std::move(finished_.front())).outcome.ByteSizeLong();
    }
    const auto failures = std::exchange(failures_, {});
    mutex_.unlock();
    if (!batch.empty()) Record(batch);
    for (const v1::ReportFailureRequest& failure : failures) {
      const absl::Status reported = link_.ReportFailure(failure);
      LOG_IF(ERROR, !reported.ok()) << "could not report a failure: " << reported;
    }
    mutex_.lock();
    unsent_ -= std::ssize(batch) + std::ssize(failures);
  }
}

void Outbox::Record(absl::Span<const Finished> batch) {
  v1::RecordOutcomesRequest request;
  for (const Finished& each : batch) *request.add_outcomes() = each.outcome;
  const absl::Status status = link_.RecordOutcomes(request);
  if (status.ok()) return;
  if (batch.size() == 1) {
    Fail(batch.front().lease_id, batch.front().outcome.task_id(), status);
    return;
  }
  // One that is refused must not take the others with it.
  for (const Finished& each : batch) Record({&each, 1});
}

std::string Summary(const absl::Status& error) {
  return Printable(error.message().substr(0, error.message().find('\n')));
}

}  // namespace erode
