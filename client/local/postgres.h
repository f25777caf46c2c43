#pragma once

#include <string_view>

#include <absl/status/statusor.h>

#include "client/local/home.h"
#include "client/local/process.h"

namespace erode {

// The connection string of a home's database, for a process that runs in the home. Going through
// /proc keeps the socket's path under its limit of 107 bytes wherever the home is.
inline constexpr std::string_view kLocalDatabase =
    "host=/proc/self/cwd/postgres/data port=5432 user=erode dbname=postgres";

// Starts the home's private PostgreSQL, creating it first if need be, and waits until it accepts
// connections. It listens only on a socket in a folder that no other user can enter.
absl::StatusOr<Process> StartPostgres(const Home& home);

}  // namespace erode
