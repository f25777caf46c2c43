// Which work a free worker is offered first.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace erode {

// The ready tasks of one model in one sweep.
struct Lane {
  int64_t sweep_id = 0;
  // Empty for plans.
  std::string model_key;
  int64_t first_task_id = 0;
  int priority = 0;
  // 0 is no cap.
  int max_workers = 0;
  std::string owner;
  // The workers that the owner holds, and their recent time, each divided by the owner's share.
  double owner_workers = 0;
  double owner_seconds = 0;
};

// Orders lanes, best first. The user who holds the fewest workers for their share goes first, and
// among equals the one who has lately had least. Among one user's lanes, plans go first, then the
// highest priority, then `resident_model`, then the oldest sweep.
void RankLanes(std::vector<Lane>& lanes, const std::string& resident_model);

}  // namespace erode
