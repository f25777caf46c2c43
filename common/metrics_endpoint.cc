#include "common/metrics_endpoint.h"

#include <unistd.h>

#include <fstream>

#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include "common/status.h"

namespace erode {
namespace {

class MemoryCollector : public prometheus::Collectable {
 public:
  std::vector<prometheus::MetricFamily> Collect() const override {
    double size = 0;
    double resident = 0;
    double shared = 0;
    std::ifstream("/proc/self/statm") >> size >> resident >> shared;
    const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
    prometheus::Registry registry;
    auto& memory = prometheus::BuildGauge()
                       .Name("erode_memory_bytes")
                       .Help("Resident memory: the process's own, and files that it has mapped.")
                       .Register(registry);
    memory.Add({{"kind", "private"}}).Set((resident - shared) * page);
    memory.Add({{"kind", "mapped"}}).Set(shared * page);
    return registry.Collect();
  }
};

}  // namespace

std::vector<double> SecondsBuckets() {
  return {0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600};
}

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& address, std::vector<std::shared_ptr<prometheus::Collectable>> sources) {
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint);
  endpoint->sources_ = std::move(sources);
  endpoint->sources_.push_back(std::make_shared<MemoryCollector>());
  try {
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    return BadInput("cannot serve metrics on ", address, ": it is in use, or is not HOST:PORT");
  }
  for (const auto& source : endpoint->sources_) endpoint->exposer_->RegisterCollectable(source);
  return endpoint;
}

MetricsEndpoint::~MetricsEndpoint() = default;

}  // namespace erode
