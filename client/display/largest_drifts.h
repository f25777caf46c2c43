#pragma once

#include <string>
#include <vector>

#include "erode/v1/sweep_service.pb.h"

namespace erode {

// The few metrics that changed most, relative to their values in a schedule's sweep before.
class LargestDrifts {
 public:
  void Add(const v1::Drift& drift);

  // Empty if nothing was added.
  std::string Render() const;

 private:
  int64_t previous_sweep_id_ = 0;
  // Largest first.
  std::vector<v1::Drift> largest_;
};

}  // namespace erode
