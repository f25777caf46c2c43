#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace erode {

// Turns a file's bytes into UTF-8 with no byte-order mark and with \n for every line ending.
// `encoding` is a name that iconv knows, or empty for UTF-8. `name` is the file's, for errors.
absl::StatusOr<std::string> DecodeText(std::string_view bytes, const std::string& encoding,
                                       std::string_view name);

}  // namespace erode
