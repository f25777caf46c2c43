#pragma once

#include <string>

#include <absl/status/status.h>
#include <absl/types/span.h>

namespace erode {

// Downloads each hub model into the hub cache, and prints its pinned id and its folder. An absolute
// path is only checked to be a folder. A failure does not keep the later models from being fetched.
absl::Status FetchModels(absl::Span<const std::string> sources);

}  // namespace erode
