#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "client/session.h"

namespace erode {

// Whether the sweep has ended, or has paused itself because its runs only fail. A pause by hand
// does not count: whoever paused it means to resume it.
inline bool HasSettled(const v1::Sweep& sweep) {
  return sweep.has_end_time() ||
         (sweep.state() == v1::Sweep::STATE_PAUSED && !sweep.obstacle().empty());
}

// Follows a sweep, through outages, until it has settled, and returns it. Calls `tick`, on this
// thread, with the sweep's latest state at each change and several times a second; an error from it
// stops the following.
absl::StatusOr<v1::Sweep> Follow(Session& session, v1::Sweep sweep,
                                 absl::FunctionRef<absl::Status(const v1::Sweep&)> tick);

}  // namespace erode
