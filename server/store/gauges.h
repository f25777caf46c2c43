#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "server/store/database.h"

namespace erode {

// A figure about the whole cluster, with one label.
struct Gauge {
  struct Sample {
    std::string label_value;
    double value;
  };

  std::string name;
  std::string help;
  std::string label;
  std::vector<Sample> samples;
};

absl::StatusOr<std::vector<Gauge>> ReadGauges(Database& database);

}  // namespace erode
