#include "worker/tokenizer/pre_tokenizer.h"

#include <cstdint>
#include <string>
#include <utility>

#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/byte_alphabet.h"
#include "worker/tokenizer/document.h"
#include "worker/tokenizer/regex.h"
#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {
namespace {

using Step = PreTokenizer::Step;

// GPT-2's pattern, which ByteLevel implies.
constexpr std::string_view kByteLevelWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// What becomes of a delimiter.
enum class Behavior : uint8_t { kRemoved, kIsolated, kWithPrevious, kWithNext, kContiguous };

// Whether two neighbouring spans stay together, given which of them are delimiters.
bool Joins(Behavior behavior, bool left, bool right) {
  if (behavior == Behavior::kWithPrevious) return !left && right;
  if (behavior == Behavior::kWithNext) return left && !right;
  return behavior == Behavior::kContiguous && left == right;
}

struct Splitter {
  absl::Status operator()(Piece piece, PieceSink sink) const {
    size_t word_begin = 0;
    bool after_delimiter = false;
    const auto end_word = [&](size_t end) {
      const Piece word = piece.Slice(std::exchange(word_begin, end), end);
      return behavior == Behavior::kRemoved && after_delimiter ? absl::OkStatus() : sink(word);
    };
    const auto add_span = [&](size_t begin, size_t /*end*/, bool matched) {
      const bool delimiter = matched != invert;
      if (begin > 0 && !Joins(behavior, after_delimiter, delimiter)) {
        ERODE_RETURN_IF_ERROR(end_word(begin));
      }
      after_delimiter = delimiter;
      return absl::OkStatus();
    };
    ERODE_RETURN_IF_ERROR(regex.Partition(piece.text, add_span));
    return end_word(piece.text.size());
  }

  Regex regex;
  Behavior behavior;
  // Makes delimiters of the gaps between matches.
  bool invert = false;
};

absl::Status AddPrefixSpace(Piece piece, PieceSink sink) {
  if (piece.text.starts_with(' ')) return sink(piece);
  return sink({absl::StrCat(" ", piece.text), piece.opens_text});
}

absl::Status SpellBytes(Piece piece, PieceSink sink) {
  static const auto& alphabet = *new auto(ByteAlphabet());
  std::string spelled;
  for (const char byte : piece.text) spelled += alphabet[static_cast<uint8_t>(byte)];
  return sink({spelled, piece.opens_text});
}

absl::Status AddByteLevel(const nlohmann::json& step, std::vector<Step>& steps) {
  ERODE_ASSIGN_OR_RETURN(const bool add_prefix_space, Flag(step, "add_prefix_space"));
  ERODE_ASSIGN_OR_RETURN(const bool use_regex, Flag(step, "use_regex", true));
  if (add_prefix_space) steps.emplace_back(AddPrefixSpace);
  if (use_regex) {
    ERODE_ASSIGN_OR_RETURN(const Regex words, Regex::Compile(kByteLevelWords));
    steps.emplace_back(Splitter{words, Behavior::kIsolated});
  }
  steps.emplace_back(SpellBytes);
  return absl::OkStatus();
}

absl::Status AddDigits(const nlohmann::json& step, std::vector<Step>& steps) {
  ERODE_ASSIGN_OR_RETURN(const bool individual, Flag(step, "individual_digits"));
  ERODE_ASSIGN_OR_RETURN(const Regex digit, Regex::Compile(R"(\p{N})"));
  steps.emplace_back(Splitter{digit, individual ? Behavior::kIsolated : Behavior::kContiguous});
  return absl::OkStatus();
}

absl::StatusOr<Behavior> ParseBehavior(const nlohmann::json& name) {
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "MergedWithPrevious") return Behavior::kWithPrevious;
  if (name == "MergedWithNext") return Behavior::kWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  return Unsupported("behavior", name);
}

absl::Status AddSplit(const nlohmann::json& step, std::vector<Step>& steps) {
  ERODE_ASSIGN_OR_RETURN(const Regex regex, Regex::Parse(step));
  ERODE_ASSIGN_OR_RETURN(const Behavior behavior, ParseBehavior(Member(step, "behavior")));
  ERODE_ASSIGN_OR_RETURN(const bool invert, Flag(step, "invert"));
  steps.emplace_back(Splitter{regex, behavior, invert});
  return absl::OkStatus();
}

// Which pieces Metaspace opens with its mark.
enum class Prepend : uint8_t { kAlways, kFirst, kNever };

absl::StatusOr<Prepend> ParsePrependScheme(const nlohmann::json& step) {
  const nlohmann::json& scheme = Member(step, "prepend_scheme");
  ERODE_ASSIGN_OR_RETURN(const bool add_prefix_space, Flag(step, "add_prefix_space", true));
  if (scheme.is_null()) return add_prefix_space ? Prepend::kAlways : Prepend::kNever;
  if (scheme == "never") return Prepend::kNever;
  if (!add_prefix_space) return BadInput("add_prefix_space contradicts prepend_scheme");
  if (scheme == "always") return Prepend::kAlways;
  if (scheme == "first") return Prepend::kFirst;
  return Unsupported("prepend_scheme", scheme);
}

absl::Status AddMetaspace(const nlohmann::json& step, bool rewritten, std::vector<Step>& steps) {
  ERODE_ASSIGN_OR_RETURN(const std::string_view mark, Text(step, "replacement"));
  if (mark.empty() || mark != CharacterAt(mark, 0)) {
    return BadInput("replacement must be one character, not \"", mark, "\"");
  }
  ERODE_ASSIGN_OR_RETURN(const Prepend prepend, ParsePrependScheme(step));
  // To `tokenizers`, "first" is whatever stems from the first character of the original text.
  // Rewriting can make that several pieces or none, and pieces here carry no such history.
  if (prepend == Prepend::kFirst && rewritten) {
    return BadInput("prepend_scheme \"first\" is not supported after a step that rewrites text");
  }
  steps.emplace_back([mark = std::string(mark), prepend](Piece piece, PieceSink sink) {
    std::string marked = absl::StrReplaceAll(piece.text, {{" ", mark}});
    const bool due =
        prepend == Prepend::kAlways || (prepend == Prepend::kFirst && piece.opens_text);
    if (due && !marked.starts_with(mark)) marked.insert(0, mark);
    return sink({marked, piece.opens_text});
  });
  ERODE_ASSIGN_OR_RETURN(const bool split, Flag(step, "split", true));
  if (split) {
    ERODE_ASSIGN_OR_RETURN(const Regex regex, Regex::Literal(mark));
    steps.emplace_back(Splitter{regex, Behavior::kWithNext});
  }
  return absl::OkStatus();
}

absl::Status AddStep(const nlohmann::json& step, bool rewritten, std::vector<Step>& steps) {
  const nlohmann::json& type = Member(step, "type");
  if (type == "ByteLevel") return At("ByteLevel", AddByteLevel(step, steps));
  if (type == "Digits") return At("Digits", AddDigits(step, steps));
  if (type == "Metaspace") return At("Metaspace", AddMetaspace(step, rewritten, steps));
  if (type == "Split") return At("Split", AddSplit(step, steps));
  return Unsupported("type", type);
}

}  // namespace

absl::StatusOr<PreTokenizer> PreTokenizer::Parse(const nlohmann::json& stage, bool normalized) {
  ERODE_ASSIGN_OR_RETURN(const auto steps, Steps(stage, "pretokenizers"));
  PreTokenizer pre_tokenizer;
  bool rewritten = normalized;
  for (const nlohmann::json* step : steps) {
    ERODE_RETURN_IF_ERROR(AddStep(*step, rewritten, pre_tokenizer.steps_));
    const nlohmann::json& type = Member(*step, "type");
    rewritten = rewritten || type == "ByteLevel" || type == "Metaspace";
  }
  return pre_tokenizer;
}

absl::Status PreTokenizer::SplitFrom(size_t step, Piece piece, PieceSink sink) const {
  if (step == steps_.size()) return sink(piece);
  return steps_[step](piece, [&](Piece part) { return SplitFrom(step + 1, part, sink); });
}

}  // namespace erode::tokenizer
