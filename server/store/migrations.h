#pragma once

#include <string_view>

#include <absl/status/status.h>
#include <absl/types/span.h>

#include "server/store/database.h"

namespace erode {

// The files of migrations/, in order.
absl::Span<const std::string_view> Migrations();

// Applies the scripts that the database has not had, all or none. Coordinators may do so at the
// same time. Refuses a database that has had more, since a later release wrote it.
absl::Status Migrate(Database& database, absl::Span<const std::string_view> scripts = Migrations());

}  // namespace erode
