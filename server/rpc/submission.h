// What is checked before a spec is queued, by whichever call.
#pragma once

#include <string>

#include <absl/status/status.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/store/accounts.h"

namespace erode {

// Refuses a spec that is bad or too large, or that plainly names a path outside `owner`'s data
// roots. Only workers can tell where a path really leads.
absl::Status CheckSubmission(Accounts& accounts, const std::string& owner,
                             const v1::SweepSpec& spec);

absl::Status CheckOptions(const v1::SweepOptions& options);

}  // namespace erode
