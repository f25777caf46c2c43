// Sequences merged into a prefix tree and cut into batches, with no padding.
#pragma once

#include <cstdint>
#include <vector>

#include <absl/types/span.h>

#include "erode/v1/plan.pb.h"

namespace erode {

// Consecutive nodes of the tree in depth-first order, one to a row. The ancestors that lie in
// earlier batches form one path, whose keys and values are carried over. Attention sees that path
// and then the rows; a *slot* is an index into that joined list.
struct TokenBatch {
  // A token whose probability is wanted.
  struct Target {
    // Which entry of `read_rows` predicts it.
    int32_t read;
    // -1 for whatever follows a prompt.
    int32_t token;
    int32_t sequence;
  };

  int32_t rows() const { return static_cast<int32_t>(tokens.size()); }

  // The length of the carried path.
  int32_t carried = 0;
  // For each row.
  std::vector<int32_t> tokens;
  std::vector<int32_t> positions;
  // The slot of each row's parent, or -1.
  std::vector<int32_t> parents;
  // The slots of the next batch's carried path.
  std::vector<int32_t> carry;
  // The rows whose predictions are needed, ascending.
  std::vector<int32_t> read_rows;
  std::vector<Target> targets;
};

struct TreeOptions {
  bool share_prefixes = true;
  int32_t batch_rows = 1024;
};

struct TokenTree {
  // No two trees that a process builds have the same.
  uint64_t id = 0;
  int32_t sequences = 0;
  int64_t rows = 0;
  std::vector<TokenBatch> batches;
};

// The layout depends on the sequences and the options alone. Each sequence must be a prompt or have
// a token to score, after its first.
TokenTree BuildTokenTree(absl::Span<const v1::TokenSequence* const> sequences,
                         const TreeOptions& options);

// The slots of the ancestors of `row`, from the root down.
std::vector<int32_t> AncestorSlots(const TokenBatch& batch, int32_t row);

}  // namespace erode
