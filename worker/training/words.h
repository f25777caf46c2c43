#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>

namespace erode {

// Passes each word of valid UTF-8 to `visit`, in lower case and with runs of one character cut to
// two. A word is letters, digits and _ with any apostrophes inside it, or one other character that
// is not a space. A link is the word <url>, and an @name is <user>.
void SplitWords(std::string_view text, absl::FunctionRef<void(std::string_view)> visit);

}  // namespace erode
