// The part of Jinja that chat templates use for one question, as transformers sets it up.
#pragma once

#include <span>
#include <string>

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

#include "worker/chat/jinja_source.h"

namespace erode::jinja {

// Gives the text that Jinja would, or else InvalidArgument with the construct that is not
// supported. Branches that are not taken, such as those for tools, may hold anything.
absl::StatusOr<std::string> Render(std::span<const Tag> tags, const nlohmann::json& variables);

}  // namespace erode::jinja
