#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/interview.pb.h"
#include "erode/v1/spec.pb.h"
#include "worker/pipelines/battery_weights.h"
#include "worker/pipelines/inputs.h"

namespace erode {

struct BatteryItem {
  // For errors.
  std::string place;
  // Its id is unique, and its weight includes its section's.
  v1::Question question;
};

struct BatteryContent {
  std::vector<BatteryItem> items;
  IqTable iq_table;
};

// Reads and checks a table, whose columns may go by other names. A row with no prompt may give a
// section's weight, or a raw score and its IQ.
absl::StatusOr<BatteryContent> ReadBattery(const InputTable& table,
                                           const v1::Battery::Columns& names);

}  // namespace erode
