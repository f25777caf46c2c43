#pragma once

#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "worker/models/token_tree.h"
#include "worker/pipelines/language_subject.h"

namespace erode {

// All the sequences of all the items of an evaluation, numbered in that order, to be put to one
// subject after another. They go together, unless the damage is drawn afresh for each item.
class ItemTree {
 public:
  // `prepared` must outlive it.
  ItemTree(const v1::PreparedEvaluation& prepared, const TreeOptions& options);

  absl::StatusOr<std::vector<SequenceScore>> Score(LanguageSubject& subject, Greedy greedy) const;

  // The sequences must be prompts.
  absl::StatusOr<std::vector<Tokens>> Generate(LanguageSubject& subject,
                                               const Decoding& decoding) const;

  const TokenTree& whole() const { return whole_; }

 private:
  TokenTree TreeOf(int first_item, int items) const;

  // Joins what ask(tree, the number of its first sequence) returns.
  template <typename Answer, typename Ask>
  absl::StatusOr<std::vector<Answer>> Put(Subject& subject, Ask ask) const;

  const v1::PreparedEvaluation& prepared_;
  const TreeOptions options_;
  const TokenTree whole_;
};

}  // namespace erode
