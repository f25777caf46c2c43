#include "worker/text/answers.h"

#include <string>
#include <vector>

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "worker/text/wording.h"

namespace erode {
namespace {

using ::testing::ElementsAre;
using Question = v1::Question;

Question Make(Question::Type type, const std::string& prompt,
              const std::vector<std::string>& choices, const std::vector<int>& answers = {0}) {
  Question question;
  question.set_type(type);
  question.set_prompt(prompt);
  question.mutable_choices()->Assign(choices.begin(), choices.end());
  question.mutable_answers()->Assign(answers.begin(), answers.end());
  return question;
}

Question Series(const std::string& prompt, const std::string& answer) {
  return Make(Question::TYPE_NUMBER_SERIES, prompt, {answer});
}

Question Analogy() {
  return Make(Question::TYPE_ANALOGY, "cat is to kitten as", {"bone", "dog", "collar", "puppy"},
              {1, 3});
}

Question Colour() {
  return Make(Question::TYPE_CHOICE, "Is the sky red or blue?", {"red", "blue", "dark blue"}, {1});
}

Question Bracketed() {
  return Make(Question::TYPE_DOUBLE_MEANING, "stone (R _ _ K) sway", {"rock"});
}

// "right", "none", or the wrong answer that was given.
std::vector<std::string> MarkAll(const std::vector<Question>& questions,
                                 std::string_view response) {
  std::vector<std::string> marks;
  for (const Answer& answer : ReadAnswers(questions, response)) {
    const std::string wrong = answer.given.empty() ? "none" : answer.given;
    marks.push_back(answer.correct ? "right" : wrong);
  }
  return marks;
}

void ExpectMarks(const Question& question,
                 const std::vector<std::pair<std::string, std::string>>& marks) {
  for (const auto& [response, mark] : marks) {
    EXPECT_THAT(MarkAll({question}, response), ElementsAre(mark)) << response;
  }
}

TEST(Answers, OfASeriesAreTheNumberInItsGap) {
  ExpectMarks(Series("61, 54, (....), 40", "47"), {{" 47", "right"},
                                                   {"**47**.", "right"},
                                                   {"61, 54, 47, 40", "right"},
                                                   {"It falls by 7, so the answer is 47", "right"},
                                                   {"61, 54, (....), 40\nAnswer: 47", "right"},
                                                   {"61, 54, 48, 40", "48"},
                                                   {"45, 46, 47, 48", "45"},
                                                   {"-47", "-47"},
                                                   {"47.5", "47.5"},
                                                   {"147", "147"},
                                                   {"61, 54, (....), 40", "none"},
                                                   {"61, 54, 40", "none"},
                                                   {"61, 54, (", "none"},
                                                   {"Hmm\nQuestion: 1, 2\nAnswer: 47", "none"}});
  ExpectMarks(Series("256, 512, (....)", "1024"),
              {{"1,024", "right"}, {"256, 512, 1024, 2048", "right"}, {"512", "512"}});
}

TEST(Answers, OfAnAnalogyAreExactlyTwoOfItsWords) {
  ExpectMarks(Analogy(),
              {{"Dog, puppy", "right"},
               {"puppy\ndog", "right"},
               {"cat is to kitten as dog is to puppy. A bone is food.", "right"},
               {"cat is to kitten as (bone, dog, collar, puppy): dog and puppy", "right"},
               {"dog is to bone", "dog, bone"},
               {"dog", "none"},
               {"hotdog puppylove", "none"},
               {"dog, puppy, bone", "none"},
               {"cat is to kitten as (bone, dog", "none"}});
}

TEST(Answers, AreNeverAllTheChoicesInAnyOrder) {
  std::vector<std::string> words = {"bone", "collar", "dog", "puppy"};
  do {
    for (const std::string between : {", ", "\n- ", " or ", ". ", " is to "}) {
      const std::string echo = absl::StrJoin(words, between);
      EXPECT_THAT(MarkAll({Analogy()}, echo), ElementsAre("none")) << echo;
    }
  } while (std::ranges::next_permutation(words).found);
}

TEST(Answers, OfAChoiceAreItsLetterOrItsText) {
  ExpectMarks(Colour(), {{"B", "right"},
                         {"(b)", "right"},
                         {"B. blue", "right"},
                         {"A clear sky is blue. Mars is red.", "right"},
                         {"Is the sky red or blue? Blue.", "right"},
                         {"Red is tempting, but the answer is B", "right"},
                         {"dark blue", "dark blue"},
                         {"A", "red"},
                         {"A. blue", "none"},
                         {"A or B", "none"},
                         {"B. blue\nA. red\nC. dark blue", "none"},
                         {"D", "none"}});
  ExpectMarks(Make(Question::TYPE_CHOICE, "Which has classes?", {"C", "C++"}, {1}),
              {{"B. C++", "right"}, {"C", "none"}});
}

TEST(Answers, InBracketsAreOneWord) {
  ExpectMarks(Bracketed(), {{"ROCK", "right"},
                            {"(R O C K)", "right"},
                            {"stone (R _ _ K) sway Answer: Rock", "right"},
                            {"I think that \"rock\" has both meanings.", "right"},
                            {"rack, rock, rink", "rack"},
                            {"Answer: Pebble. Or rock.", "pebble"},
                            {"stone (R _ _ K) sway", "none"},
                            {"The word on the left is a noun", "none"}});
}

TEST(Answers, OfAnOpenItemStandInTheFirstSentence) {
  ExpectMarks(Make(Question::TYPE_OPEN, "Which city has the arch?", {"St. Louis"}),
              {{"It is st. louis, of course", "right"},
               {"Here it is:\nSt Louis", "right"},
               {"Paris. Or St. Louis.", "paris"},
               {"Which city has the arch?", "none"},
               {"...", "none"}});
  ExpectMarks(Make(Question::TYPE_OPEN, "首都？", {"北京"}), {{"是北京。", "right"}});
  ExpectMarks(Make(Question::TYPE_OPEN, "What is 2 + 3?", {"5"}), {{"2 + 3 = 5", "right"}});
}

TEST(Answers, OfSeveralItemsGoByLabelOrElseByPlace) {
  const std::vector three = {Series("1, 2, (....)", "3"), Series("9, 7, (....), 3", "5"),
                             Series("10, 20, (....)", "30")};
  for (const char* response :
       {"Sure! Here are my answers:\nQ1: 3\nQ2: 9, 7, 5, 3\nQ3: 30", "Q3: 30 Q2: 5 Q1: 3",
        "1. 3\n2. 5\n3. 30", "Answer 1: 3\nAnswer 2: 5\nAnswer 3: 30\nAnswer 4: 7",
        " 3\nQ2: 5\nQ3: 30", "My answers:\n3\n5\n30", "3.\n5.\n30.", "3, 5, 30"}) {
    EXPECT_THAT(MarkAll(three, response), ElementsAre("right", "right", "right")) << response;
  }
  EXPECT_THAT(MarkAll(three, WordQuestions(three) + "\nA2: 5"),
              ElementsAre("none", "right", "none"));
  EXPECT_THAT(MarkAll(three, "Q1: 5\nQ2: 3"), ElementsAre("5", "3", "none"));
  EXPECT_THAT(MarkAll(three, "9, 7, (....), 3"), ElementsAre("none", "none", "none"));
  EXPECT_THAT(MarkAll(three, "22"), ElementsAre("22", "none", "none"));
}

TEST(Answers, AreReadFromAnyBytes) {
  const std::vector all = {Series("1, 2, (....)", "3"), Analogy(), Colour(), Bracketed()};
  const std::vector<std::string> parts = {
      "Q1",  "Q2", "Q3", "Q4",   "Answer", "Question",          ":", " ", "\n", ".", "1", "-", "B",
      "dog", "is", ",",  "\xff", "北",     std::string(1, '\0')};
  EXPECT_TRUE(rc::check([&] {
    std::string response;
    for (const auto& part :
         *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(parts))) {
      response += part;
    }
    for (const Answer& answer : ReadAnswers(all, response)) {
      RC_ASSERT(answer.given.find('\xff') == std::string::npos);
      RC_ASSERT(!answer.correct || !answer.given.empty());
    }
    RC_ASSERT(!ReadAnswers({&all[1], 1}, response)[0].correct);
  }));
}

}  // namespace
}  // namespace erode
