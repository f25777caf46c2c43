#pragma once

#include <string>
#include <vector>

#include <absl/time/time.h>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "server/store/database.h"

namespace erode {

// The coordinator's /metrics. No label takes a value from a request. Thread-safe.
class ServerMetrics : public prometheus::Collectable {
 public:
  explicit ServerMetrics(Database& database);

  void ObserveCall(const std::string& method, absl::StatusCode code, double seconds);
  void CountDone(double seconds);
  void CountReused(int64_t runs) { reused_.Increment(static_cast<double>(runs)); }
  void CountRetried(int tasks) { retried_.Increment(tasks); }
  void CountFailed(int tasks) { failed_.Increment(tasks); }

  void SetCertificateExpiry(absl::Time expiry);

  // Asks the database for the cluster's gauges.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  Database& database_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Histogram>& calls_;
  prometheus::Histogram& run_seconds_;
  prometheus::Family<prometheus::Counter>& runs_;
  prometheus::Counter& done_ = runs_.Add({{"outcome", "done"}});
  prometheus::Counter& reused_ = runs_.Add({{"outcome", "reused"}});
  prometheus::Counter& retried_ = runs_.Add({{"outcome", "retried"}});
  prometheus::Counter& failed_ = runs_.Add({{"outcome", "failed"}});
};

}  // namespace erode
