#include "worker/pipelines/text_dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/erosion/random.h"
#include "worker/pipelines/labelled_texts.h"
#include "worker/training/words.h"

namespace erode {
namespace {

constexpr int64_t kMaxTexts = 10'000'000;
constexpr int64_t kMaxWords = 200'000'000;
constexpr int64_t kMaxClasses = 100;
// Rarer words are left to train the embedding of unknown ones.
constexpr int kFewestUses = 2;

// Gives each distinct name a number, from 0.
class Numbering {
 public:
  int32_t Add(std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, names_.size());
    if (is_new) names_.emplace_back(name);
    return entry->second;
  }

  const std::vector<std::string>& names() const { return names_; }
  int32_t size() const { return static_cast<int32_t>(names_.size()); }

 private:
  absl::flat_hash_map<std::string, int32_t> numbers_;
  std::vector<std::string> names_;
};

struct Text {
  // Of its words, and the same on every machine.
  uint64_t hash;
  int32_t label;
  int32_t number;
  // In Corpus::uses.
  int32_t begin;
  int32_t end;
};

struct Corpus {
  std::span<const int32_t> WordsOf(const Text& text) const {
    return std::span(uses).subspan(text.begin, text.end - text.begin);
  }

  std::vector<int64_t> CountClasses() const {
    std::vector<int64_t> counts(classes.size());
    for (const Text& text : texts) ++counts[text.label];
    return counts;
  }

  Numbering words;
  Numbering classes;
  std::vector<int32_t> uses;
  std::vector<Text> texts;
};

uint64_t Scramble(uint64_t value, uint32_t key) {
  const Words bits =
      Threefry({key, 0}, {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)});
  return (uint64_t{bits.first} << 32) | bits.second;
}

absl::Status AddText(std::string_view content, std::string_view label, Corpus& corpus) {
  Text text{.label = corpus.classes.Add(label),
            .number = static_cast<int32_t>(corpus.texts.size() + 1),
            .begin = static_cast<int32_t>(corpus.uses.size())};
  // FNV-1a.
  uint64_t hash = 0xCBF29CE484222325;
  const auto mix = [&](char c) { hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3; };
  SplitWords(content, [&](std::string_view word) {
    corpus.uses.push_back(corpus.words.Add(word));
    std::ranges::for_each(word, mix);
    mix(' ');
  });
  text.hash = Scramble(hash, 0);
  text.end = static_cast<int32_t>(corpus.uses.size());
  corpus.texts.push_back(text);
  if (corpus.classes.size() > kMaxClasses) {
    return BadInput("the label ", Quoted(label), " makes over ", kMaxClasses, " classes");
  }
  if (text.number > kMaxTexts) return BadInput("makes over ", Count(kMaxTexts, "text"));
  return text.end > kMaxWords ? BadInput("makes over ", Count(kMaxWords, "word"))
                              : absl::OkStatus();
}

// Puts the texts in a random order that follows from their content, with copies side by side.
void Shuffle(Corpus& corpus) {
  for (Text& text : corpus.texts) text.hash = Scramble(text.hash, 1);
  std::ranges::sort(corpus.texts, {}, [&](const Text& text) {
    return std::tie(text.hash, corpus.classes.names()[text.label], text.number);
  });
}

// round(share * count) for each class, and at least one.
std::vector<int64_t> Quotas(const Corpus& corpus, double share) {
  std::vector<int64_t> quotas = corpus.CountClasses();
  for (int64_t& quota : quotas) quota = std::max(std::lround(share * quota), 1L);
  return quotas;
}

absl::StatusOr<Corpus> ReadCorpus(const v1::LabelledTexts& data, InputReader& inputs) {
  Corpus corpus;
  ERODE_RETURN_IF_ERROR(ScanLabelledTexts(
      data, inputs,
      [&](std::string_view text, std::string_view label) { return AddText(text, label, corpus); }));
  if (corpus.texts.empty()) return BadInput("holds no texts");
  Shuffle(corpus);
  std::vector<int64_t> quotas = Quotas(corpus, data.has_sample() ? data.sample() : 1);
  std::erase_if(corpus.texts, [&](const Text& text) { return quotas[text.label]-- <= 0; });
  return corpus;
}

// Takes the held-out texts out of the corpus.
absl::StatusOr<std::vector<Text>> HoldOut(Corpus& corpus, double share) {
  Shuffle(corpus);
  const std::vector<int64_t> quotas = Quotas(corpus, share);
  const std::vector<int64_t> counts = corpus.CountClasses();
  std::vector<int64_t> held(counts.size());
  std::vector<Text> training;
  std::vector<Text> held_out;
  for (auto first = corpus.texts.begin(); first != corpus.texts.end();) {
    const std::span copies(first, std::find_if(first, corpus.texts.end(), [&](const Text& text) {
                             return text.hash != first->hash;
                           }));
    first += std::ssize(copies);
    const bool wanted = held[copies[0].label] < quotas[copies[0].label];
    for (const Text& text : copies) ++held[text.label];
    const bool take = wanted && std::ranges::all_of(copies, [&](const Text& text) {
                        return held[text.label] < counts[text.label];
                      });
    for (const Text& text : copies) {
      (take ? held_out : training).push_back(text);
      if (!take) --held[text.label];
    }
  }
  if (const auto none = std::ranges::find(held, 0); none != held.end()) {
    return BadInput("the class ", Quoted(corpus.classes.names()[none - held.begin()]),
                    " has too few different texts to both train on and hold out");
  }
  corpus.texts = std::move(training);
  return held_out;
}

void NameClasses(const Corpus& corpus, v1::Vocabulary& vocabulary) {
  std::vector<std::string> classes = corpus.classes.names();
  std::ranges::sort(classes);
  vocabulary.mutable_classes()->Assign(classes.begin(), classes.end());
}

v1::Vocabulary MakeVocabulary(const Corpus& corpus, size_t max_words) {
  std::vector<int64_t> uses(corpus.words.size());
  for (const Text& text : corpus.texts) {
    for (const int32_t word : corpus.WordsOf(text)) ++uses[word];
  }
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (size_t word = 0; word < uses.size(); ++word) {
    if (uses[word] >= kFewestUses) ranked.emplace_back(-uses[word], corpus.words.names()[word]);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), max_words));
  v1::Vocabulary vocabulary;
  vocabulary.add_words("<unk>");
  for (const auto& [rank, word] : ranked) vocabulary.add_words(word);
  NameClasses(corpus, vocabulary);
  return vocabulary;
}

// The index in `known` of each name, or `otherwise`.
std::vector<int32_t> Translate(const Numbering& names,
                               const google::protobuf::RepeatedPtrField<std::string>& known,
                               int32_t otherwise) {
  absl::flat_hash_map<std::string_view, int32_t> indexes;
  for (const std::string& name : known) indexes.emplace(name, indexes.size());
  std::vector<int32_t> translated;
  for (const std::string& name : names.names()) {
    const auto found = indexes.find(name);
    translated.push_back(found == indexes.end() ? otherwise : found->second);
  }
  return translated;
}

absl::StatusOr<v1::EncodedTexts> Encode(const Corpus& corpus, const std::vector<Text>& texts,
                                        const v1::Vocabulary& vocabulary) {
  const std::vector<int32_t> ids = Translate(corpus.words, vocabulary.words(), 0);
  const std::vector<int32_t> labels = Translate(corpus.classes, vocabulary.classes(), -1);
  v1::EncodedTexts encoded;
  for (const Text& text : texts) {
    if (labels[text.label] < 0) {
      return BadInput("has the label ", Quoted(corpus.classes.names()[text.label]),
                      ", and the model's classes are ",
                      Printable(absl::StrJoin(vocabulary.classes(), ", ")));
    }
    for (const int32_t word : corpus.WordsOf(text)) encoded.add_words(ids[word]);
    encoded.add_ends(encoded.words_size());
    encoded.add_labels(labels[text.label]);
  }
  return encoded;
}

// With their numbers, and by length, so that loops over one text after another are predictable.
absl::StatusOr<v1::EncodedTexts> EncodeItems(const Corpus& corpus, std::vector<Text> texts,
                                             const v1::Vocabulary& vocabulary) {
  std::ranges::stable_sort(texts, {}, [](const Text& text) { return text.end - text.begin; });
  ERODE_ASSIGN_OR_RETURN(v1::EncodedTexts encoded, Encode(corpus, texts, vocabulary));
  for (const Text& text : texts) encoded.add_numbers(text.number);
  return encoded;
}

}  // namespace

absl::StatusOr<v1::Dataset> ReadTextDataset(const v1::Model& model, InputReader& inputs) {
  ERODE_ASSIGN_OR_RETURN(Corpus corpus, ReadCorpus(model.train().data(), inputs));
  if (corpus.classes.size() < 2) {
    return BadInput("has only the class ", Quoted(corpus.classes.names().front()),
                    "; give a table with two or more labels, or one file for each class");
  }
  ERODE_ASSIGN_OR_RETURN(const std::vector<Text> held_out,
                         HoldOut(corpus, model.train().holdout()));
  v1::Dataset dataset;
  const v1::Vocabulary& vocabulary = *dataset.mutable_vocabulary() =
      MakeVocabulary(corpus, model.max_words());
  ERODE_ASSIGN_OR_RETURN(*dataset.mutable_training(), Encode(corpus, corpus.texts, vocabulary));
  ERODE_ASSIGN_OR_RETURN(*dataset.mutable_held_out(), EncodeItems(corpus, held_out, vocabulary));
  return dataset;
}

absl::StatusOr<v1::EncodedTexts> ReadEncodedTexts(const v1::LabelledTexts& data,
                                                  const v1::Vocabulary& vocabulary,
                                                  InputReader& inputs) {
  ERODE_ASSIGN_OR_RETURN(const Corpus corpus, ReadCorpus(data, inputs));
  return EncodeItems(corpus, corpus.texts, vocabulary);
}

absl::StatusOr<v1::EncodedTexts> ReadNamedTexts(const v1::LabelledTexts& data,
                                                v1::Vocabulary& vocabulary, InputReader& inputs) {
  ERODE_ASSIGN_OR_RETURN(const Corpus corpus, ReadCorpus(data, inputs));
  NameClasses(corpus, vocabulary);
  return Encode(corpus, corpus.texts, vocabulary);
}

bool IsSound(const v1::EncodedTexts& texts, int64_t words, int64_t classes) {
  const auto all_below = [](const auto& values, int64_t end) {
    return std::ranges::all_of(values, [&](int64_t value) { return value >= 0 && value < end; });
  };
  return texts.ends_size() == texts.labels_size() && std::ranges::is_sorted(texts.ends()) &&
         all_below(texts.ends(), texts.words_size() + int64_t{1}) &&
         all_below(texts.words(), words) && all_below(texts.labels(), classes);
}

std::span<const int32_t> WordsOf(const v1::EncodedTexts& texts, int64_t text) {
  const int32_t begin = text == 0 ? 0 : texts.ends(text - 1);
  return std::span(texts.words()).subspan(begin, texts.ends(text) - begin);
}

}  // namespace erode
