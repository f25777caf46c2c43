#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "client/session.h"

namespace erode {

// Follows a sweep to its end, through outages, and returns it. Calls `tick`, on this thread, with
// the sweep's latest state at each change and several times a second; an error from it stops the
// following.
absl::StatusOr<v1::Sweep> Follow(Session& session, v1::Sweep sweep,
                                 absl::FunctionRef<absl::Status(const v1::Sweep&)> tick);

}  // namespace erode
