#include "worker/tokenizer/bpe.h"

#include <algorithm>
#include <format>
#include <functional>
#include <utility>

#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {
namespace {

constexpr int32_t kNone = -1;

uint64_t Pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

absl::Status CheckPlainBpe(const nlohmann::json& model) {
  if (!model.is_object()) return BadInput("must be an object, not ", model.type_name());
  // The oldest files, GPT-2's among them, give no type.
  if (const auto& type = Member(model, "type"); !type.is_null() && type != "BPE") {
    return Unsupported("type", type);
  }
  if (!Member(model, "vocab").is_object() || !Member(model, "merges").is_array()) {
    return BadInput("only BPE is supported, which needs a vocab object and a merges list");
  }
  if (const auto& dropout = Member(model, "dropout"); !dropout.is_null() && dropout != 0) {
    return Unsupported("dropout", dropout);
  }
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (Member(model, key).is_null()) continue;
    ERODE_ASSIGN_OR_RETURN(const std::string_view affix, Text(model, key));
    if (!affix.empty()) return Unsupported(key, affix);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Bpe> Bpe::Parse(const nlohmann::json& model, Tables tables) {
  ERODE_RETURN_IF_ERROR(CheckPlainBpe(model));
  Bpe bpe;
  bpe.vocab_ = std::move(tables.vocab);
  ERODE_RETURN_IF_ERROR(bpe.ReadOptions(model));
  ERODE_RETURN_IF_ERROR(At("vocab", bpe.IndexVocab()));
  ERODE_RETURN_IF_ERROR(At("merges", bpe.IndexMerges(tables.merges)));
  return bpe;
}

absl::Status Bpe::ReadOptions(const nlohmann::json& model) {
  ERODE_ASSIGN_OR_RETURN(fuse_unk_, Flag(model, "fuse_unk", false));
  ERODE_ASSIGN_OR_RETURN(ignore_merges_, Flag(model, "ignore_merges", false));
  ERODE_ASSIGN_OR_RETURN(const bool byte_fallback, Flag(model, "byte_fallback", false));
  if (byte_fallback) {
    for (int byte = 0; byte < 256; ++byte) byte_ids_[byte] = Find(std::format("<0x{:02X}>", byte));
  }
  if (!Member(model, "unk_token").is_null()) {
    ERODE_ASSIGN_OR_RETURN(unk_token_, Text(model, "unk_token"));
  }
  return absl::OkStatus();
}

absl::Status Bpe::IndexVocab() {
  for (const auto& [token, id] : vocab_) {
    if (id >= size()) edges_.resize(id + 1);
    Edges& edges = edges_[id];
    if (std::exchange(edges.used, true)) return BadInput("two tokens have id ", id);
    if (token.empty()) continue;
    edges.first = token.front();
    edges.last = token.back();
  }
  return absl::OkStatus();
}

absl::Status Bpe::IndexMerges(absl::Span<const Tables::Merge> merges) {
  ranks_.reserve(merges.size());
  merged_ids_.reserve(merges.size());
  for (const Tables::Merge& merge : merges) {
    const std::string_view joined = merge.joined;
    const std::string_view left = joined.substr(0, merge.left_size);
    const std::string_view right = joined.substr(merge.left_size);
    const std::optional<int32_t> left_id = Find(left);
    const std::optional<int32_t> right_id = Find(right);
    const std::optional<int32_t> joined_id = Find(joined);
    if (left.empty() || right.empty() || !left_id || !right_id || !joined_id) {
      return BadInput("\"", left, "\", \"", right, "\" and \"", joined,
                      "\" must all be in the vocab, and not empty");
    }
    // A merge that is listed twice takes its later rank, as in `tokenizers`.
    ranks_[Pack(*left_id, *right_id)] = static_cast<int32_t>(merged_ids_.size());
    merged_ids_.push_back(*joined_id);
    seams_.set(Seam(*left_id, *right_id));
  }
  return absl::OkStatus();
}

std::optional<int32_t> Bpe::Find(std::string_view token) const {
  const auto found = vocab_.find(token);
  if (found == vocab_.end()) return std::nullopt;
  return found->second;
}

absl::Status Bpe::Encode(std::string_view word, Scratch& scratch, std::vector<int32_t>& ids) const {
  if (word.size() > INT32_MAX) return BadInput("a word of ", word.size(), " bytes is too long");
  if (const std::optional<int32_t> whole = ignore_merges_ ? Find(word) : std::nullopt) {
    ids.push_back(*whole);
    return absl::OkStatus();
  }
  scratch.spelling_.clear();
  ERODE_RETURN_IF_ERROR(Spell(word, scratch.spelling_));
  const absl::Span<const int32_t> spelling = scratch.spelling_;
  for (size_t begin = 0, end = 1; end <= spelling.size(); ++end) {
    if (end < spelling.size() && seams_[Seam(spelling[end - 1], spelling[end])]) continue;
    Merge(spelling.subspan(begin, end - begin), scratch, ids);
    begin = end;
  }
  return absl::OkStatus();
}

// As in `tokenizers`, a character with no token at all vanishes when there is no unk_token, and
// an unknown one waits for the next character that is in the vocab, so bytes can overtake it.
absl::Status Bpe::Spell(std::string_view word, std::vector<int32_t>& spelling) const {
  int32_t waiting_unk = kNone;
  const auto flush_unk = [&] {
    if (waiting_unk != kNone) spelling.push_back(std::exchange(waiting_unk, kNone));
  };
  while (!word.empty()) {
    const std::string_view character = CharacterAt(word, 0);
    word.remove_prefix(character.size());
    if (const std::optional<int32_t> id = Find(character)) {
      flush_unk();
      spelling.push_back(*id);
    } else if (!SpellAsBytes(character, spelling) && unk_token_) {
      if (!fuse_unk_) flush_unk();
      waiting_unk = Find(*unk_token_).value_or(kNone);
      if (waiting_unk == kNone) {
        return BadInput("neither \"", character, "\" nor the unk_token is in the vocab");
      }
    }
  }
  flush_unk();
  return absl::OkStatus();
}

bool Bpe::SpellAsBytes(std::string_view character, std::vector<int32_t>& spelling) const {
  const size_t size_before = spelling.size();
  for (const char byte : character) {
    const std::optional<int32_t> id = byte_ids_[static_cast<uint8_t>(byte)];
    if (!id) {
      spelling.resize(size_before);
      return false;
    }
    spelling.push_back(*id);
  }
  return true;
}

void Bpe::Merge(absl::Span<const int32_t> spelling, Scratch& scratch,
                std::vector<int32_t>& ids) const {
  auto& symbols = scratch.symbols_;
  auto& queue = scratch.queue_;
  const auto offer = [&](int32_t position) {
    Scratch::Symbol& symbol = symbols[position];
    symbol.rank = kNone;
    if (symbol.next == kNone) return;
    const auto found = ranks_.find(Pack(symbol.id, symbols[symbol.next].id));
    if (found == ranks_.end()) return;
    symbol.rank = found->second;
    queue.push_back(Pack(symbol.rank, position));
    std::ranges::push_heap(queue, std::greater());
  };

  const auto count = static_cast<int32_t>(spelling.size());
  symbols.resize(count);
  for (int32_t i = 0; i < count; ++i) symbols[i] = {spelling[i], i - 1, i + 1, kNone};
  symbols.back().next = kNone;
  for (int32_t i = 0; i < count; ++i) offer(i);

  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater());
    const auto rank = static_cast<int32_t>(queue.back() >> 32);
    const auto position = static_cast<int32_t>(queue.back());
    queue.pop_back();
    Scratch::Symbol& left = symbols[position];
    if (left.rank != rank) continue;
    Scratch::Symbol& right = symbols[left.next];
    right.rank = kNone;
    left.id = merged_ids_[rank];
    left.next = right.next;
    if (left.next != kNone) symbols[left.next].previous = position;
    if (left.previous != kNone) offer(left.previous);
    offer(position);
  }
  for (int32_t i = 0; i != kNone; i = symbols[i].next) ids.push_back(symbols[i].id);
}

}  // namespace erode::tokenizer
