// Signs of decline in a response. docs/generation.md gives the rules and how well they do.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "worker/text/answers.h"

namespace erode {

// A response may have several.
struct Symptoms {
  // There is nothing but white space.
  bool silence = false;
  // It mostly copies the prompt, and not on the way to answering it.
  bool echo = false;
  // It is stuck repeating itself.
  bool loop = false;
  // Much of it is not language.
  bool gibberish = false;
  // It leaves an item of a battery without an answer.
  bool unanswered = false;
};

inline constexpr std::array<std::pair<std::string_view, bool Symptoms::*>, 5> kSymptoms = {{
    {"silence", &Symptoms::silence},
    {"echo", &Symptoms::echo},
    {"loop", &Symptoms::loop},
    {"gibberish", &Symptoms::gibberish},
    {"unanswered", &Symptoms::unanswered},
}};

// Takes any bytes, in time linear in their number. `answers` is empty for an open prompt.
Symptoms FindSymptoms(std::string_view prompt, std::string_view response,
                      std::span<const Answer> answers = {});

}  // namespace erode
