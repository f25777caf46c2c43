#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace erode::tokenizer {

// Rewrites a pattern in Oniguruma's syntax, which tokenizer files use, for PCRE2 in its UTF, UCP
// and multi-line modes. Syntax that PCRE2 would accept with another meaning is InvalidArgument.
absl::StatusOr<std::string> TranslateOniguruma(std::string_view pattern);

}  // namespace erode::tokenizer
