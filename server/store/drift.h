// How each sweep of a schedule differs from the one before it.
#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Stores the drift of each scheduled sweep that has ended since the last call.
absl::Status MeasureDrifts(Database& database);

// Passes pages of a sweep's drift to `send`, until it returns false.
absl::Status ReadDrift(Database& database, int64_t sweep_id,
                       absl::FunctionRef<bool(const v1::StreamDriftResponse&)> send);

// Has it measured again, when the sweep next ends.
void ForgetDrift(Transaction& transaction, int64_t sweep_id);

}  // namespace erode
