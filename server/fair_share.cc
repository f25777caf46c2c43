#include "server/fair_share.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace erode {
namespace {

// A worker changes models for another user only once it owes them this much. Without it, two
// users with one worker between them would have it do nothing but load their models.
constexpr double kResidentSeconds = 30;

}  // namespace

void RankLanes(std::vector<Lane>& lanes, const std::string& resident_model) {
  std::ranges::sort(lanes, {}, [&](const Lane& lane) {
    const bool plan = lane.model_key.empty();
    return std::tuple(!plan, -lane.priority, lane.model_key != resident_model, lane.sweep_id,
                      lane.first_task_id);
  });
  // A user is ranked by the lane that they would be given.
  std::map<std::string, std::tuple<double, bool, double, int64_t>> ranks;
  for (const Lane& lane : lanes) {
    const double credit = lane.model_key == resident_model ? kResidentSeconds : 0;
    ranks.try_emplace(lane.owner, lane.owner_workers, !lane.model_key.empty(),
                      lane.owner_seconds - credit, lane.sweep_id);
  }
  std::ranges::stable_sort(lanes, {}, [&](const Lane& lane) { return ranks.at(lane.owner); });
}

}  // namespace erode
