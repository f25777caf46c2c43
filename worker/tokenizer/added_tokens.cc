#include "worker/tokenizer/added_tokens.h"

#include <algorithm>
#include <string>

#include <absl/container/flat_hash_set.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/document.h"
#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {
namespace {

// The \w of Unicode's standard for regular expressions, which is not PCRE2's.
constexpr std::string_view kWordCharacter = R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])";

size_t SkipSpaceLeft(std::string_view text, size_t offset, size_t limit) {
  while (offset > limit && IsWhiteSpace(CharacterBefore(text, offset))) {
    offset -= CharacterBefore(text, offset).size();
  }
  return std::max(offset, limit);
}

size_t SkipSpaceRight(std::string_view text, size_t offset) {
  while (IsWhiteSpace(CharacterAt(text, offset))) offset += CharacterAt(text, offset).size();
  return offset;
}

}  // namespace

void AddedTokens::Trie::Add(std::string_view text, Token token) {
  first_bytes_.set(static_cast<uint8_t>(text.front()));
  size_t node = 0;
  for (const char byte : text) {
    node = children_.try_emplace({node, byte}, children_.size() + 1).first->second;
  }
  Token& held = tokens_.try_emplace(node, token).first->second;
  if (token.special && !held.special) held = token;
}

AddedTokens::Match AddedTokens::Trie::Find(std::string_view text, size_t from) const {
  Match match{};
  for (size_t begin = from; begin < text.size() && match.token == nullptr; ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    for (size_t node = 0, last = begin; last < text.size(); ++last) {
      const auto child = children_.find({node, text[last]});
      if (child == children_.end()) break;
      node = child->second;
      const auto token = tokens_.find(node);
      if (token != tokens_.end()) match = {&token->second, begin, last + 1};
    }
  }
  return match;
}

absl::StatusOr<AddedTokens::Token> AddedTokens::ParseFlags(const nlohmann::json& entry) {
  Token token{};
  ERODE_ASSIGN_OR_RETURN(token.special, Flag(entry, "special"));
  ERODE_ASSIGN_OR_RETURN(token.normalized, Flag(entry, "normalized"));
  ERODE_ASSIGN_OR_RETURN(token.lstrip, Flag(entry, "lstrip"));
  ERODE_ASSIGN_OR_RETURN(token.rstrip, Flag(entry, "rstrip"));
  ERODE_ASSIGN_OR_RETURN(token.single_word, Flag(entry, "single_word"));
  return token;
}

absl::StatusOr<AddedTokens> AddedTokens::Parse(const nlohmann::json& list, const Bpe& model,
                                               const Normalizer& normalizer) {
  if (!list.is_null() && !list.is_array())
    return BadInput("must be a list, not ", list.type_name());
  ERODE_ASSIGN_OR_RETURN(Regex word_character, Regex::Compile(kWordCharacter));
  AddedTokens tokens(std::move(word_character));
  absl::flat_hash_set<std::string_view> seen;
  for (const nlohmann::json& entry : list) {
    ERODE_ASSIGN_OR_RETURN(const std::string_view content, Text(entry, "content"));
    if (content.empty()) continue;
    if (!seen.insert(content).second) return BadInput("\"", content, "\" is listed twice");
    ERODE_ASSIGN_OR_RETURN(Token token, At(content, ParseFlags(entry)));
    // `tokenizers` numbers them like this whatever their `id` says.
    token.id = model.Find(content).value_or(std::max(model.token_count(), tokens.size_));
    tokens.size_ = std::max(tokens.size_, token.id + 1);
    tokens.names_.emplace_back(token.id, token.special ? "" : content);
    if (token.normalized) {
      ERODE_ASSIGN_OR_RETURN(const std::string normal, normalizer.Apply(content));
      if (normal.empty()) return BadInput("\"", content, "\" is empty once normalized");
      tokens.normalized_.Add(normal, token);
    } else {
      tokens.raw_.Add(content, token);
    }
  }
  return tokens;
}

absl::StatusOr<AddedTokens::Match> AddedTokens::Find(const Trie& trie, std::string_view text,
                                                     size_t from) const {
  while (true) {
    const Match match = trie.Find(text, from);
    if (match.token == nullptr || !match.token->single_word) return match;
    const std::string neighbours =
        absl::StrCat(CharacterBefore(text, match.begin), CharacterAt(text, match.end));
    ERODE_ASSIGN_OR_RETURN(const bool in_word, word_character_.OccursIn(neighbours));
    if (!in_word) return match;
    from = match.end;
  }
}

// As in `tokenizers`, the search resumes at the end of a token's own text, so a token made of
// white space can be found in what the one before it swallowed.
absl::Status AddedTokens::Extract(const Trie& trie, Piece piece, std::vector<int32_t>& ids,
                                  PieceSink sink) const {
  const std::string_view text = piece.text;
  size_t done = 0;
  // Kept so that a run of white space is crossed once, however many tokens lie in it.
  size_t space_end = 0;
  for (size_t from = 0;;) {
    ERODE_ASSIGN_OR_RETURN(const Match match, Find(trie, text, from));
    if (match.token == nullptr) break;
    from = match.end;
    const size_t left = match.token->lstrip ? SkipSpaceLeft(text, match.begin, done) : match.begin;
    if (match.token->rstrip) space_end = SkipSpaceRight(text, std::max(space_end, match.end));
    const size_t right = match.token->rstrip ? space_end : match.end;
    if (done < left) ERODE_RETURN_IF_ERROR(sink(piece.Slice(done, left)));
    if (left < right) ids.push_back(match.token->id);
    done = right;
  }
  return done < text.size() ? sink(piece.Slice(done, text.size())) : absl::OkStatus();
}

}  // namespace erode::tokenizer
