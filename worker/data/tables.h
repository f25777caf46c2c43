// Each table format, read into the one shape that pipelines use. `name` is the file's, for errors.
// Rows with nothing in them are dropped.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "worker/pipelines/inputs.h"

namespace erode {

absl::StatusOr<InputTable> ParseJsonLines(std::string_view text, const std::string& name);

// The first row is the header, and every cell is text, so 007 stays 007. The delimiter is whichever
// of comma, semicolon and tab the header has most of.
absl::StatusOr<InputTable> ParseDelimited(std::string_view text, const std::string& name);

absl::StatusOr<InputTable> ParseParquet(std::string_view bytes, const std::string& name);

}  // namespace erode
