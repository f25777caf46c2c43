#pragma once

#include <string>
#include <vector>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "worker/pipelines/subject.h"

namespace erode {

// The worker's /metrics. No label takes a value from a spec. Thread-safe.
class WorkerMetrics : public prometheus::Collectable {
 public:
  explicit WorkerMetrics(const EngineProgress& progress);

  // `tokens` is how many the run put through the model.
  void ObserveRun(const absl::Status& status, double seconds, int64_t tokens);

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const EngineProgress& progress_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& runs_;
  prometheus::Counter& done_ = runs_.Add({{"outcome", "done"}});
  prometheus::Counter& abandoned_ = runs_.Add({{"outcome", "abandoned"}});
  prometheus::Counter& failed_ = runs_.Add({{"outcome", "failed"}});
  prometheus::Histogram& run_seconds_;
  prometheus::Gauge& token_rate_;
};

}  // namespace erode
