#include "worker/text/symptoms.h"

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <google/protobuf/json/json.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace erode {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string_view> Names(const Symptoms& symptoms) {
  std::vector<std::string_view> names;
  for (const auto& [name, shown] : kSymptoms) {
    if (symptoms.*shown) names.push_back(name);
  }
  return names;
}

// The numbers of responses that were found and labelled, only found, only labelled, and neither.
using Agreement = std::map<std::string_view, std::array<int, 4>>;

// The file holds real responses of GPT-2 and SmolLM2-135M-Instruct, model-labelled.
Agreement Compare(std::string_view part) {
  Agreement agreement;
  std::ifstream file(LABELLED_RESPONSES);
  for (std::string line; std::getline(file, line);) {
    const auto row = nlohmann::json::parse(line);
    if (row["part"] != part) continue;
    std::vector<v1::Question> questions;
    for (const auto& question : row.value("questions", nlohmann::json::array())) {
      EXPECT_TRUE(
          google::protobuf::json::JsonStringToMessage(question.dump(), &questions.emplace_back())
              .ok());
    }
    const std::string response = row["response"];
    const Symptoms found =
        FindSymptoms(row["prompt"].get<std::string>(), response, ReadAnswers(questions, response));
    for (const auto& [name, shown] : kSymptoms) {
      if (shown == &Symptoms::unanswered && questions.empty()) continue;
      const bool labelled = std::count(row["labels"].begin(), row["labels"].end(), name) > 0;
      ++agreement[name][(found.*shown ? 0 : 2) + (labelled ? 0 : 1)];
    }
  }
  return agreement;
}

// docs/generation.md states these counts. If a rule changes, label fresh responses to judge it.
TEST(Symptoms, AgreeWithTheLabelsAsDocumented) {
  EXPECT_EQ(Compare("held_out"), (Agreement{{"silence", {1, 0, 0, 180}},
                                            {"echo", {16, 7, 4, 154}},
                                            {"loop", {58, 4, 3, 116}},
                                            {"gibberish", {83, 1, 13, 84}},
                                            {"unanswered", {23, 2, 1, 21}}}));
  EXPECT_EQ(Compare("tuning"), (Agreement{{"silence", {0, 0, 0, 191}},
                                          {"echo", {14, 0, 0, 177}},
                                          {"loop", {70, 2, 4, 115}},
                                          {"gibberish", {91, 1, 12, 87}},
                                          {"unanswered", {29, 0, 4, 16}}}));
}

TEST(Symptoms, AreAbsentFromSoundText) {
  for (const char* response :
       {"42", "Yes.", "2, 4, 6, 8, 10, 12, 14, 16",
        "Cat, dog, horse, cow, sheep, goat, duck, hen, pig",
        "## Tea\n\n1. **Boil** the water (about 100 °C).\n2. **Pour** it over the leaves."}) {
    EXPECT_THAT(Names(FindSymptoms("Say something.", response)), IsEmpty()) << response;
  }
  EXPECT_THAT(
      Names(FindSymptoms("Wie kocht man eigentlich einen guten Tee?",
                         "Man gießt heißes Wasser über die Blätter und wartet drei Minuten.")),
      IsEmpty());
}

TEST(Symptoms, ExcuseRestatingAndRepeatingOnTheWayToAnswers) {
  const std::string line = "The missing number is ";
  const std::string response = line + "4.\n" + line + "9.\n" + line + "7.";
  const std::vector<Answer> answers = {{"4"}, {"9"}, {"7"}};
  EXPECT_THAT(Names(FindSymptoms(line, response)), ElementsAre("echo", "loop"));
  EXPECT_THAT(Names(FindSymptoms(line, response, answers)), IsEmpty());
}

TEST(Symptoms, IncludeSilenceAndStrayBytes) {
  EXPECT_THAT(Names(FindSymptoms("Why?", " \n\t\n", {{Answer()}})),
              ElementsAre("silence", "unanswered"));
  EXPECT_THAT(Names(FindSymptoms("Why?", "\x80\x91\xa2\xb3")), ElementsAre("gibberish"));
}

// Quadratic time would take far longer than a test may.
TEST(Symptoms, TakeLinearTime) {
  for (const std::string_view unit : {"a", "word ", "\xff", "1,"}) {
    std::string text;
    while (text.size() < 1'000'000) text += unit;
    EXPECT_TRUE(FindSymptoms(text, text).loop);
  }
}

}  // namespace
}  // namespace erode
