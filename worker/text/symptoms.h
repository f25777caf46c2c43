// Signs of decline in a response. docs/generation.md gives the rules and how well they do.
#pragma once

#include <string_view>

namespace erode {

// A response may have several, but silence excludes the rest.
struct Symptoms {
  // There is nothing but white space.
  bool silence = false;
  // It mostly copies the prompt.
  bool echo = false;
  // It is stuck repeating itself.
  bool loop = false;
  // It does not read as English.
  bool gibberish = false;
};

// Takes any bytes, in time linear in their number.
Symptoms FindSymptoms(std::string_view prompt, std::string_view response);

}  // namespace erode
