// The rows of a battery's file, one at a time.
#pragma once

#include <optional>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/interview.pb.h"
#include "worker/pipelines/inputs.h"

namespace erode {

struct BatteryColumns {
  std::optional<int> prompt;
  std::optional<int> answer;
  std::optional<int> answer_index;
  std::optional<int> section;
  std::optional<int> id;
  std::optional<int> type;
  std::optional<int> weight;
  std::optional<int> raw_score;
  std::optional<int> iq;
  std::vector<int> choices;
};

absl::StatusOr<BatteryColumns> FindBatteryColumns(const InputTable& table,
                                                  const v1::Battery::Columns& names);

// Leaves the weight unset, and the id if the row has none.
absl::StatusOr<v1::Question> ReadQuestion(const InputTable::Row& row,
                                          const BatteryColumns& columns);

}  // namespace erode
