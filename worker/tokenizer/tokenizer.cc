#include "worker/tokenizer/tokenizer.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/added_tokens.h"
#include "worker/tokenizer/bpe.h"
#include "worker/tokenizer/detokenizer.h"
#include "worker/tokenizer/document.h"
#include "worker/tokenizer/normalizer.h"
#include "worker/tokenizer/post_processor.h"
#include "worker/tokenizer/pre_tokenizer.h"
#include "worker/tokenizer/unicode.h"

namespace erode {

using tokenizer::AddedTokens;
using tokenizer::Bpe;
using tokenizer::Detokenizer;
using tokenizer::Member;
using tokenizer::Normalizer;
using tokenizer::Piece;
using tokenizer::PreTokenizer;

struct Tokenizer::Stages {
  Normalizer normalizer;
  AddedTokens added_tokens;
  PreTokenizer pre_tokenizer;
  Bpe model;
  std::vector<int32_t> prefix;
  int32_t size;
  absl::StatusOr<Detokenizer> detokenizer;
};

absl::StatusOr<Tokenizer> Tokenizer::Parse(std::string_view json) {
  nlohmann::json root;
  ERODE_ASSIGN_OR_RETURN(tokenizer::Tables tables, tokenizer::ReadDocument(json, root));
  if (const auto& version = Member(root, "version"); !version.is_null() && version != "1.0") {
    return tokenizer::Unsupported("version", version);
  }
  ERODE_ASSIGN_OR_RETURN(Bpe model,
                         At("model", Bpe::Parse(Member(root, "model"), std::move(tables))));
  ERODE_ASSIGN_OR_RETURN(Normalizer normalizer,
                         At("normalizer", Normalizer::Parse(Member(root, "normalizer"))));
  ERODE_ASSIGN_OR_RETURN(
      PreTokenizer pre_tokenizer,
      At("pre_tokenizer", PreTokenizer::Parse(Member(root, "pre_tokenizer"), !normalizer.empty())));
  ERODE_ASSIGN_OR_RETURN(
      AddedTokens added_tokens,
      At("added_tokens", AddedTokens::Parse(Member(root, "added_tokens"), model, normalizer)));
  const int32_t size = std::max(model.size(), added_tokens.size());
  ERODE_ASSIGN_OR_RETURN(
      std::vector<int32_t> prefix,
      At("post_processor", tokenizer::ParsePrefix(Member(root, "post_processor"), size)));
  return Tokenizer(std::make_shared<const Stages>(
      std::move(normalizer), std::move(added_tokens), std::move(pre_tokenizer), std::move(model),
      std::move(prefix), size, At("decoder", Detokenizer::Parse(Member(root, "decoder")))));
}

absl::StatusOr<std::vector<int32_t>> Tokenizer::Encode(std::string_view text) const {
  ERODE_RETURN_IF_ERROR(tokenizer::CheckUtf8(text));
  std::vector<int32_t> ids;
  Bpe::Scratch scratch;
  const auto merge = [&](Piece word) { return stages_->model.Encode(word.text, scratch, ids); };
  const auto split = [&](Piece piece) { return stages_->pre_tokenizer.Split(piece, merge); };
  const auto normalize = [&](Piece piece) -> absl::Status {
    ERODE_ASSIGN_OR_RETURN(const std::string normal, stages_->normalizer.Apply(piece.text));
    return stages_->added_tokens.ExtractNormalized({normal, piece.opens_text}, ids, split);
  };
  ERODE_RETURN_IF_ERROR(stages_->added_tokens.ExtractRaw({text, true}, ids, normalize));
  return ids;
}

absl::StatusOr<Spellings> Tokenizer::Spell() const {
  const absl::StatusOr<Detokenizer>& detokenizer = stages_->detokenizer;
  if (!detokenizer.ok()) return detokenizer.status();
  std::vector<std::string> tokens(size());
  for (const auto& [token, id] : stages_->model.vocab()) tokens[id] = token;
  stages_->added_tokens.Name(tokens);
  Spellings spellings;
  for (const std::string& token : tokens) {
    spellings.usual.push_back(token.empty() ? "" : detokenizer->Spell(token, /*opens_text=*/false));
    spellings.opening.push_back(detokenizer->Spell(token, /*opens_text=*/true));
  }
  if (spellings.opening == spellings.usual) spellings.opening.clear();
  return spellings;
}

absl::Span<const int32_t> Tokenizer::prefix() const { return stages_->prefix; }

int32_t Tokenizer::size() const { return stages_->size; }

}  // namespace erode
