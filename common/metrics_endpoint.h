#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <prometheus/collectable.h>

namespace prometheus {
class Exposer;
}

namespace erode {

// Bucket limits for a histogram of durations, from a millisecond to an hour.
std::vector<double> SecondsBuckets();

// Serves /metrics for as long as it lives: those of `sources`, and the process's memory.
class MetricsEndpoint {
 public:
  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const std::string& address, std::vector<std::shared_ptr<prometheus::Collectable>> sources);

  ~MetricsEndpoint();

 private:
  MetricsEndpoint() = default;

  std::vector<std::shared_ptr<prometheus::Collectable>> sources_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace erode
