#include "client/display/cost_estimate.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "client/axes.h"
#include "client/display/describe.h"
#include "common/text.h"

namespace erode {
namespace {

// Assumed, not measured: about half of an A100's peak in fp32, and a third of it in 16 bits.
double AssumedTeraflops(const std::string& dtype) { return dtype == "fp32" ? 10 : 100; }

}  // namespace

void CostEstimate::Add(const v1::Run& run) { runs_[AxisOf(run, "model")] += !run.reused(); }

std::string CostEstimate::Render(const v1::PlanReport& plan) const {
  int64_t memory_bytes = 0;
  int64_t runs = 0;
  double operations = 0;
  double rate = 0;
  // The models of several training seeds share a label.
  auto uncounted = runs_;
  for (const v1::PlanReport::Model& model : plan.models()) {
    memory_bytes = std::max(memory_bytes, model.memory_bytes());
    if (model.run_operations() <= 0) continue;
    const int64_t count = std::exchange(uncounted[model.label()], 0);
    runs += count;
    operations += static_cast<double>(count) * model.run_operations();
    rate = AssumedTeraflops(model.dtype());
  }
  std::string text;
  if (memory_bytes > 0) {
    absl::StrAppend(&text, "Memory: a worker's devices need ", DescribeBytes(memory_bytes), ".\n");
  }
  if (rate > 0) {
    absl::StrAppend(&text, "Estimate: ", Rounded(operations / (rate * 1e12) / 3600, 2),
                    " GPU-hours for ", Count(runs, "new run"), ", from ",
                    Rounded(operations / 1e12, 3), " TFLOP at an assumed ", rate,
                    " TFLOP/s. It leaves out loading and training.\n");
  }
  return text;
}

}  // namespace erode
