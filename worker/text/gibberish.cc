#include "worker/text/gibberish.h"

#include <algorithm>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "common/text.h"
#include "worker/text/words.h"

namespace erode {
namespace {

constexpr double kStrayMarkShare = 0.35;
constexpr double kBrokenWordShare = 0.25;
constexpr int kLongestWord = 15;
constexpr int kFewestFaults = 3;
// English seldom goes longer than this without a function word or a comma.
constexpr int kLongestContentRun = 5;

using WordSet = absl::flat_hash_set<std::string_view>;

// These need a word after them, and it is hardly ever one of the joiners.
const WordSet& Openers() {
  static const auto& words =
      *new WordSet(absl::StrSplit("the a an of and or but my its their i", ' '));
  return words;
}

const WordSet& Joiners() {
  static const auto& words = *new WordSet(absl::StrSplit("of and or but", ' '));
  return words;
}

bool IsFunctionWord(const Word& word) {
  static const auto& words = *new WordSet(absl::StrSplit(
      "about after all also any are as at be because been before between by can could did do does "
      "each for from had has have he her here him his how if in into is it like may me more most "
      "must no not on one only other our out over she should some such than that them then there "
      "these they this those through to up us very was we were what when where which while who why "
      "will with would you your",
      ' '));
  return words.contains(word.text) || Openers().contains(word.text) ||
         absl::StrContains(word.text, '\'');
}

bool IsParted(const Word& word) {
  return word.after.find_first_of(",;:.!?\n") != std::string_view::npos;
}

// Marks the words of each long run that has no function word, and is not a list.
std::vector<bool> FindContentRuns(WordSpan words) {
  std::vector<bool> in_run(words.size());
  for (size_t begin = 0, at = 0; at < words.size(); ++at) {
    if (IsFunctionWord(words[at])) {
      begin = at + 1;
    } else if (at + 1 == words.size() || IsParted(words[at]) || IsFunctionWord(words[at + 1])) {
      if (at + 1 - begin > kLongestContentRun)
        std::fill(in_run.begin() + begin, in_run.begin() + at + 1, true);
      begin = at + 1;
    }
  }
  return in_run;
}

// Bytes other than a mark that follows a word, and Markdown's emphasis and headings.
int64_t CountStrayMarks(std::string_view gap, bool follows_word) {
  const int64_t plain =
      std::ranges::count_if(gap, [](char c) { return absl::StrContains(" \n*#", c); });
  return std::max<int64_t>(std::ssize(gap) - plain - (follows_word ? 1 : 0), 0);
}

// Whether two neighbours are a stutter, are glued by an odd mark, or leave an opener hanging.
bool Clash(const Word& left, const Word& right) {
  if (left.is_number() || right.is_number()) return false;
  if (left == right && left.after.find_first_of(".!?\n") == std::string_view::npos) return true;
  if (left.after.find_first_of(" \n") == std::string_view::npos && !left.after.empty()) {
    return left.after.size() > 1 && left.after != "—" && left.after != "://";
  }
  return Openers().contains(left.written) &&
         (Joiners().contains(right.text) || left.after.find_first_of(".,") == 0);
}

// Pieces of words that have run together.
bool IsGlued(const Word& word) {
  const auto turns_capital = [](char a, char b) {
    return absl::ascii_islower(a) && absl::ascii_isupper(b);
  };
  return CountCodePoints(word.text) > kLongestWord ||
         std::ranges::adjacent_find(word.written, turns_capital) != word.written.end();
}

bool IsShare(int64_t part, size_t whole, double share) {
  return part >= kFewestFaults && static_cast<double>(part) >= share * static_cast<double>(whole);
}

}  // namespace

bool IsGibberish(std::string_view text, std::string_view prompt) {
  const std::vector<Word> words = SplitWords(text);
  const size_t first = words.empty() ? text.size() : words.front().written.data() - text.data();
  int64_t stray = CountStrayMarks(text.substr(0, first), /*follows_word=*/false);
  int64_t letters = 0;
  for (const Word& word : words) {
    stray += CountStrayMarks(word.after, /*follows_word=*/true);
    letters += std::ssize(word.text);
  }
  if (IsShare(stray, stray + letters, kStrayMarkShare)) return true;

  const std::vector<bool> foreign = FindContentRuns(SplitWords(prompt));
  std::vector<bool> broken = IsShare(std::ranges::count(foreign, true), foreign.size(), 0.5)
                                 ? std::vector<bool>(words.size())
                                 : FindContentRuns(words);
  for (size_t at = 0; at < words.size(); ++at) {
    if (IsGlued(words[at])) broken[at] = true;
    if (at > 0 && Clash(words[at - 1], words[at])) broken[at - 1] = broken[at] = true;
  }
  return IsShare(std::ranges::count(broken, true), words.size(), kBrokenWordShare);
}

}  // namespace erode
