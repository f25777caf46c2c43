#include "client/display/cost_estimate.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "client/axes.h"
#include "client/display/describe.h"
#include "common/text.h"

namespace erode {
namespace {

// Each run copies the weights that it damages from the host.
constexpr double kAssumedGigabytesPerSecond = 10;

// Assumed, not measured: about half of an A100's peak in fp32, and a third of it in 16 bits.
double AssumedTeraflops(const std::string& dtype) { return dtype == "fp32" ? 10 : 100; }

}  // namespace

void CostEstimate::Add(const v1::Run& run) { runs_[AxisOf(run, "model")] += !run.reused(); }

std::string CostEstimate::Render(const v1::PlanReport& plan) const {
  int64_t memory_bytes = 0;
  int64_t runs = 0;
  double seconds = 0;
  double teraflops = 0;
  // The models of several training seeds share a label.
  auto uncounted = runs_;
  for (const v1::PlanReport::Model& model : plan.models()) {
    memory_bytes = std::max(memory_bytes, model.memory_bytes());
    if (model.run_operations() <= 0) continue;
    const int64_t count = std::exchange(uncounted[model.label()], 0);
    runs += count;
    teraflops = AssumedTeraflops(model.dtype());
    seconds += static_cast<double>(count) *
               (model.run_operations() / (teraflops * 1e12) +
                static_cast<double>(model.memory_bytes()) / (kAssumedGigabytesPerSecond * 1e9));
  }
  std::string text;
  if (memory_bytes > 0) {
    absl::StrAppend(&text, "Memory: a worker's devices need ", DescribeBytes(memory_bytes), ".\n");
  }
  if (teraflops > 0) {
    absl::StrAppend(&text, "Estimate: ", Rounded(seconds / 3600, 2), " GPU-hours for ",
                    Count(runs, "new run"), ", at an assumed ", teraflops, " TFLOP/s and ",
                    kAssumedGigabytesPerSecond,
                    " GB/s to rewrite the weights. Loading and training are left out.\n");
  }
  return text;
}

}  // namespace erode
