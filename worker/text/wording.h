// How the items of a battery are put to a model that writes its answers.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "erode/v1/interview.pb.h"

namespace erode {

// What stands for the missing term of a number series.
inline constexpr std::string_view kGap = "(....)";

// Where a model that continues WordPrompt's text has finished, and begins a question of its own.
inline constexpr std::string_view kNextQuestion = "\nQuestion";

// The prompt with its choices.
std::string WordQuestion(const v1::Question& question);

// One question as it is, or several as Q1, Q2 and so on.
std::string WordQuestions(std::span<const v1::Question> questions);

// Questions of one type with its instruction. For a model that will continue the text, and not
// reply to it, there are worked examples too, and the text ends where the first answer belongs.
std::string WordPrompt(std::span<const v1::Question> questions, bool is_chat);

}  // namespace erode
