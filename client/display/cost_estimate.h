#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "erode/v1/results.pb.h"

namespace erode {

// What the runs of a dry run would need, in GPU time and in memory.
class CostEstimate {
 public:
  // Ignores a run that would be reused.
  void Add(const v1::Run& run);

  // Each line says what it assumes.
  std::string Render(const v1::PlanReport& plan) const;

 private:
  // By the model's label.
  absl::flat_hash_map<std::string, int64_t> runs_;
};

}  // namespace erode
