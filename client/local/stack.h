#pragma once

#include <memory>
#include <optional>

#include <absl/status/statusor.h>

#include "client/local/home.h"
#include "client/local/process.h"
#include "client/local/worker_pool.h"
#include "common/files.h"

namespace erode {

// One command's share in the home's PostgreSQL and coordinator. All commands on a host share one
// stack, and the last one out stops it, unless it is `up`.
class LocalStack {
 public:
  explicit LocalStack(Home home) : home_(std::move(home)) {}
  LocalStack(const LocalStack&) = delete;
  ~LocalStack();

  // Takes a share, and starts the stack if it is not running. It may be called again at any time.
  absl::Status Join();

  // Starts the stack anew with these workers, to stay until Down. Other commands reconnect.
  absl::Status Up(const PoolOptions& workers);

  // Stops the stack. A command that still needs it starts it again, without the workers of Up.
  absl::Status Down();

  bool IsUp() const;
  const Home& home() const { return home_; }

 private:
  absl::StatusOr<Descriptor> LockControl() const;
  bool IsRunning() const;
  // These need the control lock.
  absl::Status Start(const PoolOptions& workers);
  void Stop();

  const Home home_;
  std::optional<Descriptor> share_;
  // Set if this command started it.
  std::optional<Process> supervisor_;
};

}  // namespace erode
