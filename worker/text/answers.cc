#include "worker/text/answers.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "common/text.h"
#include "worker/text/answer_choices.h"
#include "worker/text/answer_passages.h"
#include "worker/text/wording.h"

namespace erode {
namespace {

// Takes out each copy of `question`, and a copy that the end of the passage cuts short.
std::vector<Word> WithoutCopies(WordSpan words, std::string_view question) {
  const std::vector<Word> asked = SplitWords(question);
  std::vector<Word> kept;
  while (!words.empty()) {
    const size_t common = CommonLength(words, asked);
    const bool is_copy = common >= 2 && (common == asked.size() || common == words.size());
    if (!is_copy) kept.push_back(words.front());
    words = words.subspan(is_copy ? common : 1);
  }
  return kept;
}

// What follows the first "answer:", "answer is", "number is" or "word is"; else nothing.
WordSpan AfterAnnouncement(WordSpan words) {
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    const std::string& word = words[at].text;
    if (word != "answer" && word != "number" && word != "word") continue;
    if (words[at + 1].text == "is") return words.subspan(at + 2);
    if (word == "answer" && words[at].after.find(':') <= 2) return words.subspan(at + 1);
  }
  return {};
}

// The terms before the gap, where a response restates a series with the gap filled in.
WordSpan SkipTermsBeforeGap(const v1::Question& question, WordSpan numbers) {
  const std::string_view prompt = question.prompt();
  std::vector<Word> terms = SplitWords(prompt.substr(0, prompt.find_first_of("(_?")));
  std::erase_if(terms, std::not_fn(&Word::is_number));
  const bool restated =
      numbers.size() > terms.size() && CommonLength(numbers, terms) == terms.size();
  return restated ? numbers.subspan(terms.size()) : numbers;
}

Answer ReadNumber(const v1::Question& question, WordSpan words, double right) {
  std::vector<Word> numbers;
  std::ranges::copy_if(words, std::back_inserter(numbers), &Word::is_number);
  const WordSpan offered = SkipTermsBeforeGap(question, numbers);
  if (offered.empty()) return {};
  std::string given = offered.front().text;
  // 1,024 is one number, and 100,200,300 may be three.
  for (size_t i = 1; std::abs(right) >= 1000 && i < offered.size() && offered[i - 1].after == "," &&
                     offered[i].text.size() == 3;
       ++i) {
    given += offered[i].text;
  }
  double number = 0;
  const bool correct = absl::SimpleAtod(given, &number) && number == right;
  return {std::move(given), correct};
}

Answer ReadChoices(const v1::Question& question, WordSpan words) {
  const std::vector<int> named = NamedChoices(question, words);
  if (std::ssize(named) != question.answers_size()) return {};
  const auto text = [&](std::string* out, int choice) { *out += question.choices(choice); };
  return {absl::StrJoin(named, ", ", text),
          std::is_permutation(named.begin(), named.end(), question.answers().begin())};
}

// One word: one that stands alone, or else the first that fits the brackets, one in quotes after
// "is", or the first of two.
Answer ReadBracketedWord(WordSpan words, const std::string& right) {
  WordSpan rest = words;
  const WordSpan statement = TakeThrough(rest, &Word::EndsSentence);
  // It may be spelled out, as the brackets are.
  std::string letters;
  for (const Word& word : statement) {
    if (CountCodePoints(word.text) > 1) break;
    letters += word.text;
  }
  if (CountCodePoints(letters) == CountCodePoints(right)) return {letters, letters == right};
  if (statement.size() == 1) return {statement[0].text, statement[0].text == right};
  const auto fits = [&](const Word& word) {
    return CountCodePoints(word.text) == CountCodePoints(right) &&
           word.text.front() == right.front() && word.text.back() == right.back();
  };
  const auto fitting = std::ranges::find_if(words, fits);
  if (fitting != words.end()) return {fitting->text, fitting->text == right};
  const auto quotes = [](const Word& word) {
    return word.text == "is" && word.after.ends_with('"');
  };
  if (const auto is = std::ranges::find_if(statement, quotes); statement.end() - is > 1) {
    if (CountCodePoints(is[1].text) > 1) return {is[1].text, false};
  }
  return words.size() == 2 ? Answer{statement.front().text, false} : Answer{};
}

// The first sentence, which is right if the answer stands in it.
Answer ReadOpen(WordSpan words, WordSpan right) {
  const WordSpan from = words;
  const WordSpan sentence = TakeThrough(words, &Word::EndsSentence);
  bool correct = false;
  // An answer such as "St. Louis" may run past what looks like the sentence's end.
  for (size_t at = 0; at < sentence.size() && !correct; ++at) {
    correct = CommonLength(from.subspan(at), right) == right.size();
  }
  constexpr size_t kMostWordsKept = 12;
  return {JoinWords(sentence.first(std::min(sentence.size(), kMostWordsKept))), correct};
}

Answer ReadStatement(const v1::Question& question, WordSpan words) {
  if (question.choices_size() > 1) return ReadChoices(question, words);
  if (double number = 0; absl::SimpleAtod(question.choices(0), &number) && std::isfinite(number)) {
    return ReadNumber(question, words, number);
  }
  const std::vector<Word> right = SplitWords(question.choices(0));
  if (question.type() == v1::Question::TYPE_DOUBLE_MEANING) {
    return ReadBracketedWord(words, right.front().text);
  }
  return ReadOpen(words, right);
}

Answer ReadPassage(const v1::Question& question, WordSpan passage) {
  const std::vector<Word> own =
      WithoutCopies(WithoutCopies(passage, WordQuestion(question)), question.prompt());
  Answer announced = ReadStatement(question, AfterAnnouncement(own));
  return announced.given.empty() ? ReadStatement(question, SkipPreamble(own)) : announced;
}

}  // namespace

std::vector<Answer> ReadAnswers(std::span<const v1::Question> questions,
                                std::string_view response) {
  const std::vector<Word> words = SplitWords(response);
  const auto passages = FindPassages(words, static_cast<int>(questions.size()));
  std::vector<Answer> answers(questions.size());
  // The terms of one restated series must not pass for a list of answers.
  const auto is_all = [&](const v1::Question& each) {
    return WithoutCopies(words, each.prompt()).empty();
  };
  if (std::ranges::any_of(questions, is_all)) return answers;
  for (size_t i = 0; i < questions.size(); ++i) {
    for (const WordSpan passage : passages[i]) {
      if (answers[i].given.empty()) answers[i] = ReadPassage(questions[i], passage);
    }
  }
  return answers;
}

double ChanceOf(const v1::Question& question) {
  const double choices = question.choices_size();
  if (choices == 1) return 0;
  return question.answers_size() == 1 ? 1 / choices : 2 / (choices * (choices - 1));
}

}  // namespace erode
