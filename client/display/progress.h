#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include "erode/v1/sweep_service.pb.h"

namespace erode {

// Shows a sweep's progress and errors on stderr: as a bar on a terminal, and as plain lines
// anywhere else.
class ProgressDisplay {
 public:
  ProgressDisplay();
  // Takes the bar away.
  ~ProgressDisplay();

  void Show(const v1::Sweep& sweep);

 private:
  std::string Status(const v1::Sweep& sweep, absl::Time now) const;
  void Erase();

  const bool terminal_;
  const absl::Time start_;
  // The rate is measured from when the runs began or were resumed, or from when this began to watch
  // them.
  absl::Time rate_since_ = absl::InfiniteFuture();
  int64_t ended_then_ = 0;
  // When the latest run ended.
  absl::Time advanced_;
  int64_t ended_ = 0;
  absl::Time last_worker_seen_;
  // When it last had no obstacle.
  absl::Time last_clear_;

  std::string shown_;
  absl::Time shown_at_ = absl::InfinitePast();
  absl::flat_hash_map<int64_t, std::string> errors_;
};

}  // namespace erode
