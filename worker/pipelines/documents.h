#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/pipelines/inputs.h"

namespace erode {

// Reads separate texts, each with a name: the files of a folder, the lines of a text file that are
// not blank, by number, or a table's `column`, by its column `id` or else by number.
absl::StatusOr<std::vector<InputText>> ReadDocuments(InputReader& inputs, const v1::InputFile& file,
                                                     const std::string& encoding,
                                                     std::string_view column);

}  // namespace erode
