#include "worker/models/token_tree.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>

namespace erode {
namespace {

// The whole tree in depth-first order, in which a node's parent is the latest node above its depth.
struct Nodes {
  struct Target {
    int64_t node;
    int32_t token;
    int32_t sequence;
  };

  std::vector<int32_t> tokens;
  std::vector<int32_t> depths;
  // Ordered by node.
  std::vector<Target> targets;
};

bool IsPrompt(const v1::TokenSequence& sequence) {
  return sequence.scored_from() == sequence.tokens().size();
}

// A last token that is scored is only predicted, so it is never fed to the model.
std::span<const int32_t> Inputs(const v1::TokenSequence& sequence) {
  return std::span(sequence.tokens()).first(sequence.tokens_size() - (IsPrompt(sequence) ? 0 : 1));
}

Nodes Merge(absl::Span<const v1::TokenSequence* const> sequences, bool share_prefixes) {
  std::vector<int32_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  if (share_prefixes) {
    std::ranges::stable_sort(order, std::ranges::lexicographical_compare,
                             [&](int32_t index) { return Inputs(*sequences[index]); });
  }
  Nodes nodes;
  std::vector<int64_t> path;
  std::span<const int32_t> previous;
  for (const int32_t index : order) {
    const v1::TokenSequence& sequence = *sequences[index];
    const std::span<const int32_t> inputs = Inputs(sequence);
    path.resize(std::ranges::mismatch(inputs, previous).in1 - inputs.begin());
    while (path.size() < inputs.size()) {
      nodes.tokens.push_back(inputs[path.size()]);
      nodes.depths.push_back(static_cast<int32_t>(path.size()));
      path.push_back(std::ssize(nodes.tokens) - 1);
    }
    for (auto at = static_cast<int>(sequence.scored_from()); at < sequence.tokens_size(); ++at) {
      nodes.targets.push_back({path[at - 1], sequence.tokens(at), index});
    }
    if (IsPrompt(sequence)) nodes.targets.push_back({path.back(), -1, index});
    if (share_prefixes) previous = inputs;
  }
  std::ranges::stable_sort(nodes.targets, {}, &Nodes::Target::node);
  return nodes;
}

// Ends the batch in its second half, where the least has to be carried.
int64_t BatchEnd(const std::vector<int32_t>& depths, int64_t begin, int32_t batch_rows) {
  int64_t best = begin + batch_rows;
  if (best >= std::ssize(depths)) return std::ssize(depths);
  for (int64_t end = best; end > begin + (batch_rows / 2); --end) {
    if (depths[end] < depths[best]) best = end;
  }
  return best;
}

}  // namespace

TokenTree BuildTokenTree(absl::Span<const v1::TokenSequence* const> sequences,
                         const TreeOptions& options) {
  const Nodes nodes = Merge(sequences, options.share_prefixes);
  static std::atomic<uint64_t> last_id = 0;
  TokenTree tree{++last_id, static_cast<int32_t>(sequences.size()), std::ssize(nodes.tokens)};
  auto target = nodes.targets.begin();
  for (int64_t begin = 0, end = 0; begin < tree.rows; begin = end) {
    end = BatchEnd(nodes.depths, begin, options.batch_rows);
    TokenBatch& batch = tree.batches.emplace_back();
    batch.carried = nodes.depths[begin];
    batch.tokens.assign(nodes.tokens.begin() + begin, nodes.tokens.begin() + end);
    batch.positions.assign(nodes.depths.begin() + begin, nodes.depths.begin() + end);

    std::vector<int32_t> path(batch.carried);
    std::iota(path.begin(), path.end(), 0);
    for (int32_t row = 0; row < batch.rows(); ++row) {
      path.resize(batch.positions[row]);
      batch.parents.push_back(path.empty() ? -1 : path.back());
      path.push_back(batch.carried + row);
    }
    path.resize(end < tree.rows ? nodes.depths[end] : 0);
    batch.carry = std::move(path);

    for (; target != nodes.targets.end() && target->node < end; ++target) {
      const auto row = static_cast<int32_t>(target->node - begin);
      if (batch.read_rows.empty() || batch.read_rows.back() != row) batch.read_rows.push_back(row);
      batch.targets.push_back(
          {static_cast<int32_t>(batch.read_rows.size()) - 1, target->token, target->sequence});
    }
  }
  return tree;
}

std::vector<int32_t> AncestorSlots(const TokenBatch& batch, int32_t row) {
  std::vector<int32_t> slots(batch.positions[row]);
  int32_t slot = batch.parents[row];
  for (auto depth = std::ssize(slots) - 1; depth >= 0; --depth) {
    slots[depth] = slot;
    slot = slot < batch.carried ? slot - 1 : batch.parents[slot - batch.carried];
  }
  return slots;
}

}  // namespace erode
