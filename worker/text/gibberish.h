#pragma once

#include <string_view>

namespace erode {

// Whether much of `text` is stray marks, or words that do not join up as English ones do. The rule
// about function words is left out if the prompt itself breaks it, as one in another language does.
bool IsGibberish(std::string_view text, std::string_view prompt);

}  // namespace erode
