#pragma once

#include <absl/status/status.h>

#include "client/local/home.h"
#include "client/local/worker_pool.h"

namespace erode {

// The body of the background process that owns a home's stack: PostgreSQL, a coordinator and the
// given workers. It starts again whichever of them dies. It returns, with all of them stopped, when
// it is signalled, or when the stack is not `up` and no command is using it.
absl::Status Supervise(const Home& home, const PoolOptions& workers);

}  // namespace erode
