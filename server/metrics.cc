#include "server/metrics.h"

#include <prometheus/gauge.h>

#include "common/metrics_endpoint.h"
#include "server/store/gauges.h"

namespace erode {

ServerMetrics::ServerMetrics(Database& database)
    : database_(database),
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

void ServerMetrics::SetCertificateExpiry(absl::Time expiry) {
  prometheus::BuildGauge()
      .Name("erode_certificate_expiry_timestamp_seconds")
      .Help("When this coordinator's certificate expires.")
      .Register(registry_)
      .Add({})
      .Set(static_cast<double>(absl::ToUnixSeconds(expiry)));
}

std::vector<prometheus::MetricFamily> ServerMetrics::Collect() const {
  prometheus::Registry now;
  const auto gauges = ReadGauges(database_);
  prometheus::BuildGauge()
      .Name("erode_database_up")
      .Help("Whether the database answered.")
      .Register(now)
      .Add({})
      .Set(gauges.ok() ? 1 : 0);
  for (const Gauge& gauge : gauges.value_or(std::vector<Gauge>())) {
    auto& family = prometheus::BuildGauge().Name(gauge.name).Help(gauge.help).Register(now);
    for (const auto& [label_value, value] : gauge.samples) {
      family.Add({{gauge.label, label_value}}).Set(value);
    }
  }
  std::vector<prometheus::MetricFamily> families = now.Collect();
  std::ranges::move(registry_.Collect(), std::back_inserter(families));
  return families;
}

}  // namespace erode
