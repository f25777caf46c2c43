#include "worker/models/token_tree.h"

#include <set>
#include <vector>

#include <ATen/core/Tensor.h>
#include <ATen/ops/allclose.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "worker/models/tensors.h"
#include "worker/models/tree_attention.h"

namespace erode {
namespace {

using Tokens = std::vector<int32_t>;

// Drawn from three tokens, so that they share many prefixes.
std::vector<v1::TokenSequence> AnySequences() {
  std::vector<v1::TokenSequence> sequences(*rc::gen::inRange(1, 30));
  for (v1::TokenSequence& sequence : sequences) {
    const int size = *rc::gen::inRange(2, 16);
    for (int i = 0; i < size; ++i) sequence.add_tokens(*rc::gen::inRange(0, 3));
    sequence.set_scored_from(*rc::gen::inRange(1, size));
  }
  return sequences;
}

TokenTree Build(const std::vector<v1::TokenSequence>& sequences, const TreeOptions& options) {
  std::vector<const v1::TokenSequence*> pointers;
  pointers.reserve(sequences.size());
  for (const v1::TokenSequence& sequence : sequences) pointers.push_back(&sequence);
  return BuildTokenTree(pointers, options);
}

// For each sequence, the tokens that lead to each of its targets, followed by the target.
std::vector<std::multiset<Tokens>> Replay(const TokenTree& tree) {
  std::vector<std::multiset<Tokens>> scored(tree.sequences);
  Tokens carried;
  for (const TokenBatch& batch : tree.batches) {
    Tokens slots = carried;
    slots.insert(slots.end(), batch.tokens.begin(), batch.tokens.end());
    for (const TokenBatch::Target& target : batch.targets) {
      const int32_t row = batch.read_rows.at(target.read);
      Tokens seen;
      for (const int32_t slot : AncestorSlots(batch, row)) seen.push_back(slots.at(slot));
      seen.insert(seen.end(), {batch.tokens[row], target.token});
      scored.at(target.sequence).insert(seen);
    }
    carried.clear();
    for (const int32_t slot : batch.carry) carried.push_back(slots.at(slot));
  }
  return scored;
}

TEST(TokenTree, ScoresEachTokenOnceAfterItsOwnContext) {
  EXPECT_TRUE(rc::check([](bool share) {
    const std::vector<v1::TokenSequence> sequences = AnySequences();
    const TokenTree tree = Build(sequences, {share, *rc::gen::inRange(1, 40)});

    std::vector<std::multiset<Tokens>> expected;
    std::multiset<Tokens> inputs;
    for (const v1::TokenSequence& sequence : sequences) {
      const auto begin = sequence.tokens().begin();
      expected.emplace_back();
      for (int size = 1; size < sequence.tokens_size(); ++size) {
        inputs.emplace(begin, begin + size);
        if (size >= sequence.scored_from()) expected.back().emplace(begin, begin + size + 1);
      }
    }
    RC_ASSERT(Replay(tree) == expected);
    RC_ASSERT(tree.rows == (share ? std::set(inputs.begin(), inputs.end()).size() : inputs.size()));
  }));
}

TEST(TreeAttention, EqualsAttentionOverEachRowsAncestors) {
  EXPECT_TRUE(rc::check([] {
    const TokenTree tree = Build(AnySequences(), {true, *rc::gen::inRange(20, 200)});
    const TokenBatch& batch = tree.batches[*rc::gen::inRange<size_t>(0, tree.batches.size())];
    const at::Tensor queries = at::randn({batch.rows(), 4, 8});
    const at::Tensor keys = at::randn({batch.carried + batch.rows(), 2, 8});
    const at::Tensor values = at::randn(keys.sizes());
    const at::Tensor output = TreeAttention(batch, at::kFloat).Attend(queries, keys, values, 0.5);

    for (int32_t row = 0; row < batch.rows(); ++row) {
      Tokens slots = AncestorSlots(batch, row);
      slots.push_back(batch.carried + row);
      const auto seen = [&](const at::Tensor& all) {
        return all.index_select(0, ToIndexes(slots, at::kCPU)).repeat_interleave(2, 1);
      };
      const at::Tensor shares = seen(keys).mul(queries[row]).sum(2, true).mul(0.5).softmax(0);
      RC_ASSERT(at::allclose(output[row], seen(values).mul(shares).sum(0).flatten(), 1e-4, 1e-5));
    }
  }));
}

}  // namespace
}  // namespace erode
