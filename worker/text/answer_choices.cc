#include "worker/text/answer_choices.h"

#include <algorithm>
#include <optional>
#include <set>

namespace erode {
namespace {

struct Mention {
  int choice;
  // In words.
  size_t begin;
  size_t end;
};

class MentionFinder {
 public:
  explicit MentionFinder(const v1::Question& question)
      : lettered_(question.type() == v1::Question::TYPE_CHOICE) {
    for (const std::string& choice : question.choices()) choices_.push_back(SplitWords(choice));
    // Choices with the same words, such as C and C++, can be told apart only by their letters.
    for (const auto all = choices_; auto& choice : choices_) {
      if (std::ranges::count(all, choice) > 1) choice.clear();
    }
  }

  std::vector<Mention> FindAll(WordSpan words) const {
    std::vector<Mention> mentions;
    for (size_t at = 0; at < words.size();) {
      std::optional<Mention> mention = ByText(words, at);
      if (!mention) mention = ByLetter(words, at);
      if (mention) mentions.push_back(*mention);
      at = mention ? mention->end : at + 1;
    }
    return mentions;
  }

 private:
  // The longest choice that stands at `at`.
  std::optional<Mention> ByText(WordSpan words, size_t at) const {
    std::optional<Mention> found;
    for (int choice = 0; choice < std::ssize(choices_); ++choice) {
      const size_t size = choices_[choice].size();
      if (CommonLength(words.subspan(at), choices_[choice]) < size) continue;
      if (at + size > (found ? found->end : at)) found = {choice, at, at + size};
    }
    return found;
  }

  // A letter takes in its choice's text, if that follows.
  std::optional<Mention> ByLetter(WordSpan words, size_t at) const {
    const Word& word = words[at];
    const int choice = word.text.front() - 'a';
    if (!lettered_ || word.text.size() != 1 || choice < 0 || choice >= std::ssize(choices_)) {
      return std::nullopt;
    }
    const std::optional<Mention> text = ByText(words, at + 1);
    const bool capital = word.written != word.text;
    if (text && text->choice == choice) return Mention{choice, at, text->end};
    // "A" and "I" are words too, and so are small letters.
    const bool set_off = word.after != " " || at + 1 == words.size() || words[at + 1].text == "or";
    const bool is_label = capital ? set_off || (word.text != "a" && word.text != "i")
                                  : words.size() == 1 || word.after.starts_with(')');
    return is_label ? std::optional(Mention{choice, at, at + 1}) : std::nullopt;
  }

  bool lettered_;
  std::vector<std::vector<Word>> choices_;
};

// Whether two mentions stand next to each other, as in a list, which may be numbered.
bool Adjoin(WordSpan words, const Mention& left, const Mention& right) {
  if (right.begin == left.end) return true;
  const Word& between = words[left.end];
  return right.begin == left.end + 1 &&
         (between.text == "and" || between.text == "or" || between.is_number());
}

std::vector<Mention> WithoutFullLists(WordSpan words, const std::vector<Mention>& mentions,
                                      size_t choices) {
  std::vector<Mention> kept;
  std::set<int> listed;
  size_t list_begin = 0;
  for (const Mention& mention : mentions) {
    if (listed.empty() || !Adjoin(words, kept.back(), mention)) {
      listed.clear();
      list_begin = kept.size();
    }
    kept.push_back(mention);
    listed.insert(mention.choice);
    if (listed.size() == choices) {
      kept.resize(list_begin);
      listed.clear();
    }
  }
  return kept;
}

}  // namespace

std::vector<int> NamedChoices(const v1::Question& question, WordSpan words) {
  const std::vector<Mention> mentions =
      WithoutFullLists(words, MentionFinder(question).FindAll(words), question.choices_size());
  std::vector<int> named;
  for (size_t i = 0; i < mentions.size(); ++i) {
    if (i > 0 && !Adjoin(words, mentions[i - 1], mentions[i])) {
      const size_t last = mentions[i - 1].end - 1;
      if (std::ranges::any_of(words.subspan(last, mentions[i].begin - last), &Word::EndsSentence))
        break;
    }
    if (std::ranges::find(named, mentions[i].choice) == named.end())
      named.push_back(mentions[i].choice);
  }
  return named;
}

}  // namespace erode
