#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

#include "worker/tokenizer/bpe.h"
#include "worker/tokenizer/normalizer.h"
#include "worker/tokenizer/piece.h"
#include "worker/tokenizer/regex.h"

namespace erode::tokenizer {

// Tokens that are found in the text as it stands, leftmost and longest first, and never merged.
class AddedTokens {
 public:
  static absl::StatusOr<AddedTokens> Parse(const nlohmann::json& list, const Bpe& model,
                                           const Normalizer& normalizer);

  // Go through `piece` in order, appending its added tokens to `ids` and giving the text between
  // them to `sink`. A token's `normalized` flag says which of the two finds it.
  absl::Status ExtractRaw(Piece piece, std::vector<int32_t>& ids, PieceSink sink) const {
    return Extract(raw_, piece, ids, sink);
  }
  absl::Status ExtractNormalized(Piece piece, std::vector<int32_t>& ids, PieceSink sink) const {
    return Extract(normalized_, piece, ids, sink);
  }

  // Puts each token's text at its id, or nothing for a special one.
  void Name(std::vector<std::string>& tokens) const {
    for (const auto& [id, name] : names_) tokens[id] = name;
  }

  // One more than the largest id.
  int32_t size() const { return size_; }

 private:
  struct Token {
    int32_t id;
    bool special;
    bool normalized;
    // Whether it swallows the white space on that side.
    bool lstrip;
    bool rstrip;
    // Whether it counts only with no word character on either side.
    bool single_word;
  };

  struct Match {
    const Token* token;  // Null if there is no match.
    size_t begin;
    size_t end;
  };

  class Trie {
   public:
    // Of tokens with the same text, the first special one wins, or else the first.
    void Add(std::string_view text, Token token);
    Match Find(std::string_view text, size_t from) const;

   private:
    // Nodes are numbered from the root, 0.
    absl::flat_hash_map<std::pair<size_t, char>, size_t> children_;
    absl::flat_hash_map<size_t, Token> tokens_;
    std::bitset<256> first_bytes_;
  };

  explicit AddedTokens(Regex word_character) : word_character_(std::move(word_character)) {}

  static absl::StatusOr<Token> ParseFlags(const nlohmann::json& entry);

  absl::Status Extract(const Trie& trie, Piece piece, std::vector<int32_t>& ids,
                       PieceSink sink) const;
  // As Trie::Find, but passes over tokens that break their single_word rule.
  absl::StatusOr<Match> Find(const Trie& trie, std::string_view text, size_t from) const;

  Regex word_character_;
  Trie raw_;
  Trie normalized_;
  std::vector<std::pair<int32_t, std::string>> names_;
  int32_t size_ = 0;
};

}  // namespace erode::tokenizer
