// Each table format, read into the one shape that pipelines use. `name` is the file's, for errors.
// Rows with nothing in them are dropped.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "worker/pipelines/inputs.h"

namespace erode {

// The most rows that a visitor is given at once.
inline constexpr int kRowsPerPiece = 1 << 14;

absl::Status ScanJsonLines(std::string_view text, const std::string& name, VisitRows visit);

// Every cell is text, so 007 stays 007. Without `columns` the first row is the header. The
// delimiter is whichever of comma, semicolon and tab the header has most of, or else comes first.
// Between tabs, quotes are plain text unless every cell that starts with one is properly quoted.
absl::Status ScanDelimited(std::string_view text, const std::string& name,
                           const std::vector<std::string>& columns, VisitRows visit);

absl::Status ScanParquet(std::string_view bytes, const std::string& name, VisitRows visit);

}  // namespace erode
