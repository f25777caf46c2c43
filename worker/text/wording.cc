#include "worker/text/wording.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

namespace erode {
namespace {

struct Wording {
  std::string_view instruction;
  // Added for a chat model.
  std::string_view brevity;
  std::string_view examples;
};

Wording WordingOf(v1::Question::Type type) {
  switch (type) {
    case v1::Question::TYPE_NUMBER_SERIES:
      return {"Find the missing number.", "Answer with that number only.",
              "Question: 21, 23, 25, 27, (....)\nAnswer: 29\n\n"
              "Question: 60, 56, (....), 48, 44\nAnswer: 52\n\n"};
    case v1::Question::TYPE_ANALOGY:
      return {
          "Complete the analogy with two of the four words in the parentheses.",
          "Answer with those two words only.",
          "Question: car is to road as (sail, boat, anchor, river)\nAnswer: boat is to river\n\n"
          "Question: wet is to dry as (old, blue, young, soft)\nAnswer: old is to young\n\n"};
    case v1::Question::TYPE_DOUBLE_MEANING:
      return {"Find the word in the brackets that has both meanings.",
              "Its first and last letters are given. Answer with that word only.",
              "Question: contest (M _ _ _ H) fire stick\nAnswer: match\n\n"
              "Question: fruit spread (J _ M) traffic block\nAnswer: jam\n\n"};
    case v1::Question::TYPE_CHOICE:
      return {"Choose the right answer.", "Answer with that choice only."};
    default:
      return {"Answer briefly.", "Give the answer only."};
  }
}

}  // namespace

std::string WordQuestion(const v1::Question& question) {
  std::string text = question.prompt();
  if (question.type() == v1::Question::TYPE_ANALOGY) {
    absl::StrAppend(&text, " (", absl::StrJoin(question.choices(), ", "), ")");
  } else if (question.type() == v1::Question::TYPE_CHOICE) {
    for (char letter = 'A'; const std::string& choice : question.choices()) {
      absl::StrAppend(&text, "\n", std::string(1, letter++), ". ", choice);
    }
  }
  return text;
}

std::string WordQuestions(std::span<const v1::Question> questions) {
  if (questions.size() == 1) return WordQuestion(questions.front());
  int number = 0;
  return absl::StrJoin(questions, "\n", [&](std::string* out, const v1::Question& question) {
    absl::StrAppend(out, "Q", ++number, ": ", WordQuestion(question));
  });
}

std::string WordPrompt(std::span<const v1::Question> questions, bool is_chat) {
  const Wording wording = WordingOf(questions.front().type());
  const std::string asked = WordQuestions(questions);
  const bool several = questions.size() > 1;
  if (is_chat) {
    return absl::StrCat(wording.instruction, " ", wording.brevity,
                        several ? " Put each answer on a line, after its label." : "", "\n", asked);
  }
  const std::string opening = absl::StrCat(wording.instruction, "\n\n", wording.examples);
  if (several) return absl::StrCat(opening, "Questions:\n", asked, "\nAnswers:\nQ1:");
  // Small models can continue a series that they cannot answer a question about.
  if (std::string_view terms = asked;
      questions.front().type() == v1::Question::TYPE_NUMBER_SERIES &&
      absl::ConsumeSuffix(&terms, absl::StrCat(" ", kGap))) {
    return absl::StrCat("Number series: ", terms);
  }
  return absl::StrCat(opening, "Question: ", asked, "\nAnswer:");
}

}  // namespace erode
