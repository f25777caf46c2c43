#include "server/metrics.h"

#include <prometheus/gauge.h>

#include "common/metrics_endpoint.h"

namespace erode {

ServerMetrics::ServerMetrics(LeaseQueue& queue)
    : queue_(queue),
      calls_(prometheus::BuildHistogram()
                 .Name("erode_rpc_seconds")
                 .Help("Duration of calls; for Claim and WatchSweep it includes waiting.")
                 .Register(registry_)),
      run_seconds_(prometheus::BuildHistogram()
                       .Name("erode_run_seconds")
                       .Help("Time that workers spent on each recorded run.")
                       .Register(registry_)
                       .Add({}, SecondsBuckets())),
      runs_(prometheus::BuildCounter()
                .Name("erode_runs_total")
                .Help("Runs that this coordinator recorded, reused, queued again or gave up on.")
                .Register(registry_)) {}

void ServerMetrics::ObserveCall(const std::string& method, absl::StatusCode code, double seconds) {
  calls_.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}, SecondsBuckets())
      .Observe(seconds);
}

void ServerMetrics::CountDone(double seconds) {
  done_.Increment();
  run_seconds_.Observe(seconds);
}

std::vector<prometheus::MetricFamily> ServerMetrics::Collect() const {
  prometheus::Registry now;
  const auto depth = queue_.Depth();
  prometheus::BuildGauge()
      .Name("erode_database_up")
      .Help("Whether the database answered.")
      .Register(now)
      .Add({})
      .Set(depth.ok() ? 1 : 0);
  if (depth.ok()) {
    auto& tasks =
        prometheus::BuildGauge().Name("erode_queue_tasks").Help("Unfinished tasks.").Register(now);
    for (const auto& [state, count] : *depth) {
      tasks.Add({{"state", state}}).Set(static_cast<double>(count));
    }
  }
  std::vector<prometheus::MetricFamily> families = now.Collect();
  std::ranges::move(registry_.Collect(), std::back_inserter(families));
  return families;
}

}  // namespace erode
