// Staying with a sweep while it is done, and doing it if nothing else would.
#pragma once

#include <absl/status/statusor.h>

#include "client/local/worker_pool.h"
#include "client/session.h"

namespace erode {

// Whether a command must start workers: the user asked for some, or there are no others.
inline bool NeedsOwnWorkers(const Session& session, const PoolOptions& pool) {
  return pool != PoolOptions() || !session.HasStandingWorkers();
}

// What to do about a sweep that no connected worker can take.
enum class Unserved : uint8_t { kWait, kStartWorker };

// Shows progress until the sweep has settled or a stop signal comes, and returns it as it
// then is. Starts workers for it if NeedsOwnWorkers. Fails if they are all that there can be, and
// cannot take it.
absl::StatusOr<v1::Sweep> Attend(Session& session, const v1::Sweep& sweep, const PoolOptions& pool,
                                 Unserved unserved = Unserved::kWait);

// Says how to go on with a sweep that was left because of a signal, and returns the exit status.
int Leave(const Session& session, const v1::Sweep& sweep);

}  // namespace erode
