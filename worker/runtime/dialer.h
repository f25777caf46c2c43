#pragma once

#include <memory>
#include <string>

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>
#include <grpcpp/channel.h>

namespace erode {

// Keeps a channel to the coordinators, and dials again after a call has timed out. The old channel
// would go on sending its share of calls to a coordinator that hangs, until its pings gave up; a
// new one never gets through to it. Thread-safe.
class Dialer {
 public:
  using Channel = std::shared_ptr<grpc::Channel>;

  // `channel` is what Connect gave for `address`.
  Dialer(std::string address, Channel channel)
      : address_(std::move(address)), channel_(std::move(channel)) {}

  // Returns `call(channel)`, which is a Status or a StatusOr.
  template <typename Call>
  auto Use(Call call) {
    const Channel channel = Current();
    auto result = call(channel);
    if (absl::IsDeadlineExceeded(StatusOf(result))) Replace(channel);
    return result;
  }

  static absl::Status StatusOf(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status StatusOf(const absl::StatusOr<T>& value) {
    return value.status();
  }

 private:
  Channel Current();
  void Replace(const Channel& stale);

  const std::string address_;
  absl::Mutex mutex_;
  Channel channel_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace erode
