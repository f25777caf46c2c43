#include "worker/text/answer_passages.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

namespace erode {
namespace {

struct Label {
  // From 1.
  int number = 0;
  // In words.
  size_t size = 1;
};

std::optional<Label> LabelAt(WordSpan words, size_t at) {
  const Word& word = words[at];
  Label label;
  if (word.text.find_first_of("qa") == 0 && absl::SimpleAtoi(word.text.substr(1), &label.number)) {
    return label;
  }
  if (at + 1 == words.size()) return std::nullopt;
  if ((word.text == "question" || word.text == "answer") && word.after == " " &&
      absl::SimpleAtoi(words[at + 1].text, &label.number)) {
    return Label{label.number, 2};
  }
  const bool is_bullet = (at == 0 || words[at - 1].EndsLine()) && !word.EndsLine() &&
                         word.after.find_first_of(".):") == 0;
  if (is_bullet && absl::SimpleAtoi(word.text, &label.number)) return label;
  return std::nullopt;
}

WordSpan BeforeOwnQuestion(WordSpan words) {
  for (size_t at = 1; at < words.size(); ++at) {
    if (words[at - 1].EndsLine() && words[at].text == "question" &&
        words[at].after.starts_with(':')) {
      return words.first(at);
    }
  }
  return words;
}

std::vector<WordSpan> SplitByPlace(WordSpan words, size_t count) {
  std::vector<WordSpan> lines;
  while (!words.empty()) lines.push_back(TakeThrough(words, &Word::EndsLine));
  if (lines.size() != 1) return lines;
  std::vector<WordSpan> parts;
  for (WordSpan line = lines.front(); !line.empty();) {
    parts.push_back(TakeThrough(line, &Word::EndsClause));
  }
  return parts.size() == count ? parts : lines;
}

}  // namespace

WordSpan TakeThrough(WordSpan& words, bool (Word::*ends)() const) {
  const size_t size =
      std::min<size_t>(std::ranges::find_if(words, ends) - words.begin() + 1, words.size());
  return std::exchange(words, words.subspan(size)).first(size);
}

WordSpan SkipPreamble(WordSpan words) {
  for (WordSpan rest = words; !rest.empty(); words = rest) {
    const WordSpan line = TakeThrough(rest, &Word::EndsLine);
    if (rest.empty() || !absl::StrContains(line.back().after, ':')) break;
  }
  return words;
}

std::vector<std::vector<WordSpan>> FindPassages(WordSpan response, int count) {
  const WordSpan words = BeforeOwnQuestion(response);
  if (count == 1) return {{words}};
  std::vector<std::vector<WordSpan>> passages(count);
  std::optional<int> number;
  size_t begin = 0;
  const auto end_passage = [&](size_t end) {
    if (number >= 1 && number <= count)
      passages[*number - 1].push_back(words.subspan(begin, end - begin));
  };
  for (size_t at = 0; at < words.size();) {
    const std::optional<Label> label = LabelAt(words, at);
    if (!label) {
      ++at;
      continue;
    }
    // The prompt may have ended with the first label.
    if (!number && label->number > 1) number = 1;
    end_passage(at);
    number = label->number;
    begin = at += label->size;
  }
  end_passage(words.size());
  if (number) return passages;
  const std::vector<WordSpan> places = SplitByPlace(SkipPreamble(words), count);
  for (size_t i = 0; i < std::min(places.size(), passages.size()); ++i) passages[i] = {places[i]};
  return passages;
}

}  // namespace erode
