#include "client/follow.h"

#include <optional>
#include <thread>

#include <absl/synchronization/mutex.h>

#include "common/rpc/channel.h"
#include "common/status.h"

namespace erode {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(100);

// One WatchSweep call, read on a thread of its own.
class Watch {
 public:
  Watch(v1::SweepService::Stub& stub, int64_t sweep_id)
      : reader_([this, &stub, sweep_id] { Read(stub, sweep_id); }) {}

  ~Watch() { context_.TryCancel(); }

  // Waits up to a tick for news, and puts it in `sweep`. Returns the call's status once it is over.
  std::optional<absl::Status> Poll(v1::Sweep& sweep) {
    const auto has_news = [this] { return news_.has_value() || end_.has_value(); };
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&has_news), kTick);
    if (news_.has_value()) sweep = *std::move(news_);
    news_.reset();
    return end_;
  }

 private:
  void Read(v1::SweepService::Stub& stub, int64_t sweep_id) {
    v1::WatchSweepRequest request;
    request.set_id(sweep_id);
    const auto stream = stub.WatchSweep(&context_, request);
    for (v1::WatchSweepResponse response; stream->Read(&response);) {
      const absl::MutexLock lock(mutex_);
      news_ = response.sweep();
    }
    const absl::Status end = FromRpc(stream->Finish());
    const absl::MutexLock lock(mutex_);
    end_ = end;
  }

  grpc::ClientContext context_;
  absl::Mutex mutex_;
  std::optional<v1::Sweep> news_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Status> end_ ABSL_GUARDED_BY(mutex_);
  std::jthread reader_;
};

}  // namespace

absl::StatusOr<v1::Sweep> Follow(Session& session, v1::Sweep sweep,
                                 absl::FunctionRef<absl::Status(const v1::Sweep&)> tick) {
  std::optional<Watch> watch;
  while (true) {
    ERODE_RETURN_IF_ERROR(tick(sweep));
    if (HasSettled(sweep)) return sweep;
    if (!watch.has_value()) watch.emplace(session.stub(), sweep.id());
    const std::optional<absl::Status> end = watch->Poll(sweep);
    if (!end.has_value() || end->ok()) continue;
    if (!IsOutage(*end)) return *end;
    watch.reset();
    sweep.set_activity("waiting for the coordinator");
    absl::SleepFor(2 * kTick);
    ERODE_RETURN_IF_ERROR(session.Revive());
  }
}

}  // namespace erode
