#pragma once

#include <absl/status/status.h>
#include <yaml-cpp/yaml.h>

#include "common/spec/reader.h"
#include "erode/v1/spec.pb.h"

namespace erode {

// Fills `spec` from a YAML map, noting each field's line in `source`. The field's type decides how
// a scalar is read. An error reads "FIELD: CAUSE".
absl::Status DecodeYaml(const YAML::Node& root, v1::SweepSpec& spec, SourceMap& source);

}  // namespace erode
