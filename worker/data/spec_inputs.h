#pragma once

#include <functional>
#include <string>

#include "common/data_roots.h"
#include "worker/pipelines/inputs.h"

namespace erode {

// Reads the files that were uploaded with a spec, those that it leaves in place, and the built-in
// ones.
class SpecInputs : public InputReader {
 public:
  using Download = std::function<absl::StatusOr<std::string>(const std::string& digest)>;

  SpecInputs(Download download, DataRoots roots)
      : download_(std::move(download)), roots_(std::move(roots)) {}

  // Lists the files of each input that is read in place, as a client does for an upload, but with
  // their paths for digests. Errors read "FIELD: CAUSE".
  absl::Status ListInPlace(v1::SweepSpec& spec) const;

  absl::StatusOr<std::vector<InputText>> ReadTexts(const v1::InputFile& file,
                                                   const std::string& encoding) override;
  absl::StatusOr<std::vector<InputText>> ReadBytes(const v1::InputFile& file) override;
  absl::StatusOr<Picture> DecodePicture(std::string_view bytes) const override;
  bool IsTable(const v1::InputFile& file) const override;
  absl::Status ScanTable(const v1::InputFile& file, const TableLayout& layout,
                         VisitRows visit) override;

 private:
  absl::StatusOr<std::string> ReadInPlace(const std::string& path, size_t max_bytes) const;

  Download download_;
  DataRoots roots_;
};

}  // namespace erode
