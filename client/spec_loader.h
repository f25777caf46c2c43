#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>

#include "common/spec/reader.h"

namespace erode {

struct PathRules {
  // Inputs are not uploaded: they get absolute paths, at which a worker reads them.
  bool in_place = false;
  // A link in a model's path stays, to be followed whenever the sweep is planned.
  bool keep_links = false;
};

// A spec file, checked, with its paths resolved and its input files found.
class LoadedSpec {
 public:
  using Upload = std::function<absl::StatusOr<std::string>(std::string_view content)>;

  // Expands ~ and $VARIABLES in paths, which are relative to the spec. Errors name the line.
  static absl::StatusOr<LoadedSpec> Load(const std::string& path,
                                         const std::vector<std::string>& overrides,
                                         PathRules rules);

  // A spec with which to extend a sweep: the file at `path`, or with no path the sweep's `stored`
  // spec, whose models and inputs then stay as they were submitted.
  static absl::StatusOr<LoadedSpec> Amend(const v1::SweepSpec& stored, const std::string& path,
                                          const std::vector<std::string>& overrides);

  // Uploads the input files, and returns the spec that refers to them.
  absl::StatusOr<v1::SweepSpec> UploadInputs(const Upload& upload) const;

  // With nothing uploaded.
  const v1::SweepSpec& resolved() const { return resolved_; }
  const SourceMap& source() const { return file_.source; }

  // The paths that are left for workers to read and are not on this machine.
  std::vector<std::string> UnseenPaths() const;

 private:
  LoadedSpec(SpecFile file, std::filesystem::path folder, PathRules rules)
      : file_(std::move(file)), folder_(std::move(folder)), rules_(rules) {}

  absl::Status ResolveModel(v1::Model& model) const;
  absl::Status PlaceInput(v1::InputFile& input, bool images, const Upload& upload) const;
  // Lists the files, and uploads them if `upload` is set.
  absl::Status ResolveInput(v1::InputFile& input, bool images, const Upload& upload) const;
  absl::StatusOr<v1::SweepSpec> Resolve(const Upload& upload) const;

  SpecFile file_;
  std::filesystem::path folder_;
  PathRules rules_;
  v1::SweepSpec resolved_;
  // What an amended spec has resolved already. The inputs are by path.
  absl::flat_hash_set<std::string> stored_sources_;
  absl::flat_hash_map<std::string, v1::InputFile> stored_inputs_;
};

}  // namespace erode
