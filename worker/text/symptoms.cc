#include "worker/text/symptoms.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include "worker/text/gibberish.h"
#include "worker/text/words.h"

namespace erode {
namespace {

constexpr double kCopiedShare = 0.7;
constexpr double kRepeatedShare = 0.35;
constexpr size_t kShortestCycle = 64;

// The share of a sequence that lies in marked stretches, which come in the order of their ends.
class Cover {
 public:
  void Mark(size_t end, size_t size) { covered_ += std::min(size, end - std::exchange(end_, end)); }
  bool Reaches(double share, size_t size) const {
    return covered_ > 0 && static_cast<double>(covered_) >= share * static_cast<double>(size);
  }

 private:
  size_t covered_ = 0;
  size_t end_ = 0;
};

// Whether most words lie in runs of three that the prompt has too.
bool MostlyCopies(WordSpan prompt, WordSpan response) {
  using Triple = std::tuple<std::string_view, std::string_view, std::string_view>;
  const auto before = [](WordSpan words, size_t end) {
    return Triple(words[end - 3].text, words[end - 2].text, words[end - 1].text);
  };
  absl::flat_hash_set<Triple> asked;
  for (size_t end = 3; end <= prompt.size(); ++end) asked.insert(before(prompt, end));
  Cover copied;
  for (size_t end = 3; end <= response.size(); ++end) {
    if (asked.contains(before(response, end))) copied.Mark(end, 3);
  }
  return copied.Reaches(kCopiedShare, response.size());
}

// Whether much of the text lies in stretches of `size` bytes that it had at most `reach` before.
bool RepeatsMuch(std::string_view text, size_t size, size_t reach) {
  absl::flat_hash_map<std::string_view, size_t> latest;
  Cover repeated;
  for (size_t end = size; end <= text.size(); ++end) {
    const size_t earlier = std::exchange(latest[text.substr(end - size, size)], end);
    if (earlier > 0 && end - earlier <= reach) repeated.Mark(end, size);
  }
  return repeated.Reaches(kRepeatedShare, text.size());
}

// Whether the text ends with something said three times running.
bool EndsInCycle(std::string_view text) {
  // Knuth, Morris and Pratt's borders, of the reversed text.
  const auto at = [&](size_t index) { return text[text.size() - 1 - index]; };
  std::vector<size_t> borders(text.size());
  for (size_t last = 1; last < text.size(); ++last) {
    size_t border = borders[last - 1];
    while (border > 0 && at(border) != at(last)) border = borders[border - 1];
    borders[last] = border + (at(border) == at(last));
    const size_t size = last + 1;
    if (size >= kShortestCycle && size >= 3 * (size - borders[last])) return true;
  }
  return false;
}

}  // namespace

Symptoms FindSymptoms(std::string_view prompt, std::string_view response,
                      std::span<const Answer> answers) {
  std::string text(response);
  absl::RemoveExtraAsciiWhitespace(&text);
  Symptoms found{.silence = text.empty()};
  found.unanswered = std::ranges::any_of(answers, [](const Answer& a) { return a.given.empty(); });
  const bool answered = !answers.empty() && !found.unanswered;
  const bool copies = MostlyCopies(SplitWords(prompt), SplitWords(text));
  found.echo = copies && !answered;
  // A sound list of answers may say each in the same words.
  const bool lists = answered && answers.size() > 1;
  found.loop = EndsInCycle(text) ||
               (!lists && (RepeatsMuch(text, 8, 150) || RepeatsMuch(text, 32, text.size())));
  found.gibberish = !copies && IsGibberish(text, prompt);
  return found;
}

}  // namespace erode
