// The blobs from which long tasks resume. A task has at most one, and one that nothing needs any
// more is deleted.
#pragma once

#include <absl/status/status.h>

#include "erode/v1/worker_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Replaces the task's state, unless the lease no longer holds the task. Progress forgives the
// task its expired leases.
absl::Status SaveState(Database& database, const v1::SaveStateRequest& request);

void DropStatesOfEndedTasks(Transaction& transaction);

}  // namespace erode
