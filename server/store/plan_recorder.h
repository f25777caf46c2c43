#pragma once

#include <cstdint>

#include <absl/status/statusor.h>

#include "erode/v1/task.pb.h"
#include "server/store/database.h"

namespace erode {

// Finishes a plan task and queues the tasks that it made, all or none, linking them to the
// results that the sweep's owner already has. Does nothing if the task has ended, so a worker may
// safely send a plan again. The plan of an extension adds only the tasks that the sweep lacks.
// Returns the number of runs that were reused whole.
absl::StatusOr<int64_t> RecordPlan(Database& database, int64_t task_id, const v1::Plan& plan);

}  // namespace erode
