#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/spec.pb.h"
#include "worker/pipelines/inputs.h"

namespace erode {

struct BatteryItem {
  // For errors.
  std::string place;
  // Unique. Default: the item's number, from 1.
  std::string id;
  std::string section;
  std::string prompt;
  // Just the answer, for an item that has no choices.
  std::vector<std::string> choices;
  int answer_index = 0;
};

// Reads and checks the items of a table, whose columns may go by other names.
absl::StatusOr<std::vector<BatteryItem>> ReadBatteryItems(const InputTable& table,
                                                          const v1::Battery::Columns& names);

}  // namespace erode
