#include "worker/text/symptoms.h"

#include <vector>

#include <absl/strings/ascii.h>

namespace erode {
namespace {

// Whether the text ends with something said three times running, over 16 bytes or more.
bool EndsInCycle(std::string_view text) {
  // Knuth, Morris and Pratt's borders, of the reversed text.
  const auto at = [&](size_t index) { return text[text.size() - 1 - index]; };
  std::vector<size_t> borders(text.size());
  for (size_t last = 1; last < text.size(); ++last) {
    size_t border = borders[last - 1];
    while (border > 0 && at(border) != at(last)) border = borders[border - 1];
    borders[last] = border + (at(border) == at(last));
    const size_t size = last + 1;
    if (size >= 16 && size >= 3 * (size - borders[last])) return true;
  }
  return false;
}

}  // namespace

Symptoms FindSymptoms(std::string_view /*prompt*/, std::string_view response) {
  response = absl::StripAsciiWhitespace(response);
  return {.silence = response.empty(), .loop = EndsInCycle(response)};
}

}  // namespace erode
