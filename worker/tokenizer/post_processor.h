#pragma once

#include <cstdint>
#include <vector>

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

namespace erode::tokenizer {

// The ids, all below `size`, that a post-processor puts before a single sequence. It may be
// ByteLevel, TemplateProcessing, or a Sequence of them with at most one template.
absl::StatusOr<std::vector<int32_t>> ParsePrefix(const nlohmann::json& stage, int32_t size);

}  // namespace erode::tokenizer
