// Reads a spec file into a SweepSpec, by the message's descriptor.
#pragma once

#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// Remembers where each field of a spec was written.
class SourceMap {
 public:
  explicit SourceMap(std::string file) : file_(std::move(file)) {}

  void AddLine(const std::string& path, int line);
  // The field at `path`, and all that is in it, came from --set.
  void AddOverride(const std::string& path) { overrides_.push_back(path); }

  // Turns "grid.layers[1]: CAUSE" into "sweep.yaml:5: grid.layers: CAUSE".
  absl::Status Locate(const absl::Status& error) const;

 private:
  std::string Origin(std::string path) const;

  std::string file_;
  absl::flat_hash_map<std::string, int> lines_;
  std::vector<std::string> overrides_;
};

struct SpecFile {
  v1::SweepSpec spec;
  SourceMap source;
};

// Reads and checks YAML or JSON. `file` names it in errors. Each override is KEY=VALUE, where KEY
// is a dotted path such as evaluate.0.battery.items and VALUE is YAML.
absl::StatusOr<SpecFile> ReadSpec(std::string_view text, const std::string& file,
                                  absl::Span<const std::string> overrides = {});

}  // namespace erode
