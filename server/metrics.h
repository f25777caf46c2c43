#pragma once

#include <string>
#include <vector>

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "server/store/lease_queue.h"

namespace erode {

// The coordinator's /metrics. No label takes a value from a request. Thread-safe.
class ServerMetrics : public prometheus::Collectable {
 public:
  explicit ServerMetrics(LeaseQueue& queue);

  void ObserveCall(const std::string& method, absl::StatusCode code, double seconds);
  void CountDone(double seconds);
  void CountReused(int64_t runs) { reused_.Increment(static_cast<double>(runs)); }
  void CountRetried(int tasks) { retried_.Increment(tasks); }
  void CountFailed(int tasks) { failed_.Increment(tasks); }

  // Asks the database for the queue's depth.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  LeaseQueue& queue_;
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
