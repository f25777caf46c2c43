#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

// Reads a label for each of `points` from a .npy, from text with one to a line or all on one line,
// or from a table with a header. `column` may be empty if the table leaves no doubt. Errors name
// the file.
absl::StatusOr<std::vector<std::string>> ReadPointLabels(const std::string& path,
                                                         const std::string& column, int64_t points);

}  // namespace erode
