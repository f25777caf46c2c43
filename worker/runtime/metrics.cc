#include "worker/runtime/metrics.h"

#include "common/metrics_endpoint.h"

namespace erode {

WorkerMetrics::WorkerMetrics(const EngineProgress& progress)
    : progress_(progress),
      runs_(prometheus::BuildCounter()
                .Name("erode_worker_runs_total")
                .Help("Runs begun here.")
                .Register(registry_)),
      run_seconds_(prometheus::BuildHistogram()
                       .Name("erode_worker_run_seconds")
                       .Help("Duration of finished runs, with any loading.")
                       .Register(registry_)
                       .Add({}, SecondsBuckets())),
      token_rate_(prometheus::BuildGauge()
                      .Name("erode_worker_tokens_per_second")
                      .Help("The rate of the latest finished run.")
                      .Register(registry_)
                      .Add({})) {}

void WorkerMetrics::ObserveRun(const absl::Status& status, double seconds, int64_t tokens) {
  if (!status.ok()) {
    (absl::IsCancelled(status) ? abandoned_ : failed_).Increment();
    return;
  }
  done_.Increment();
  run_seconds_.Observe(seconds);
  token_rate_.Set(static_cast<double>(tokens) / seconds);
}

std::vector<prometheus::MetricFamily> WorkerMetrics::Collect() const {
  prometheus::Registry now;
  prometheus::BuildCounter()
      .Name("erode_worker_tokens_total")
      .Help("Tokens put through the model; a shared one counts once.")
      .Register(now)
      .Add({})
      .Increment(static_cast<double>(progress_.tokens));
  prometheus::BuildGauge()
      .Name("erode_worker_cache_bytes")
      .Help("Cached activations.")
      .Register(now)
      .Add({})
      .Set(static_cast<double>(progress_.cache_bytes));
  std::vector<prometheus::MetricFamily> families = now.Collect();
  std::ranges::move(registry_.Collect(), std::back_inserter(families));
  return families;
}

}  // namespace erode
