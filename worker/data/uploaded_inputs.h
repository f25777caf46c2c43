#pragma once

#include <functional>
#include <string>

#include "worker/pipelines/inputs.h"

namespace erode {

// Reads the files that were uploaded with a spec, and the built-in ones.
class UploadedInputs : public InputReader {
 public:
  using Download = std::function<absl::StatusOr<std::string>(const std::string& digest)>;

  explicit UploadedInputs(Download download) : download_(std::move(download)) {}

  absl::StatusOr<std::vector<InputText>> ReadTexts(const v1::InputFile& file,
                                                   const std::string& encoding) override;
  bool IsTable(const v1::InputFile& file) const override;
  absl::Status ScanTable(const v1::InputFile& file, const TableLayout& layout,
                         VisitRows visit) override;

 private:
  // As ReadTexts, with the bytes as they are.
  absl::StatusOr<std::vector<InputText>> ReadBytes(const v1::InputFile& file);

  Download download_;
};

}  // namespace erode
