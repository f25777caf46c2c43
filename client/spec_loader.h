#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "common/spec/reader.h"

namespace erode {

// A spec file, checked, with its paths resolved and its input files found.
class LoadedSpec {
 public:
  using Upload = std::function<absl::StatusOr<std::string>(std::string_view content)>;

  // Expands ~ and $VARIABLES in paths, which are relative to the spec. Errors name the line.
  static absl::StatusOr<LoadedSpec> Load(const std::string& path,
                                         const std::vector<std::string>& overrides);

  // Uploads the input files, and returns the spec that refers to them.
  absl::StatusOr<v1::SweepSpec> UploadInputs(const Upload& upload) const;

  const SourceMap& source() const { return file_.source; }

 private:
  LoadedSpec(SpecFile file, std::filesystem::path folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  absl::Status ResolveModel(v1::Model& model) const;
  // Lists the files, and uploads them if `upload` is set.
  absl::Status ResolveInput(v1::InputFile& input, const Upload& upload) const;
  absl::StatusOr<v1::SweepSpec> Resolve(const Upload& upload) const;

  SpecFile file_;
  std::filesystem::path folder_;
};

}  // namespace erode
