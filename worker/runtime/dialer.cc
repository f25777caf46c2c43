#include "worker/runtime/dialer.h"

#include "common/data_roots.h"
#include "common/rpc/channel.h"

namespace erode {

Dialer::Channel Dialer::Current() {
  const absl::MutexLock lock(mutex_);
  return channel_;
}

void Dialer::Replace(const Channel& stale) {
  const absl::MutexLock lock(mutex_);
  // A socket has only one coordinator behind it.
  if (channel_ != stale || address_.starts_with("unix:")) return;
  // Connect reads the token, and the caller may be in the middle of a task.
  const Confinement lifted(nullptr);
  channel_ = Connect(address_).value_or(stale);
}

}  // namespace erode
