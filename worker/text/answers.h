// Pulls the answers to a battery's questions out of free text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "erode/v1/interview.pb.h"

namespace erode {

struct Answer {
  // What the response offers, as valid UTF-8. Empty if it offers nothing, or only restates the
  // question, or names too few or too many of the choices.
  std::string given;
  bool correct = false;
};

// One answer for each of the questions of a prompt. `response` may be any bytes.
std::vector<Answer> ReadAnswers(std::span<const v1::Question> questions, std::string_view response);

// The chance that a guess among the choices is right; 0 if there are none to guess from.
double ChanceOf(const v1::Question& question);

}  // namespace erode
