#include "worker/pipelines/item_tree.h"

#include "common/status.h"

namespace erode {

ItemTree::ItemTree(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
    : prepared_(prepared), options_(options), whole_(TreeOf(0, prepared.items_size())) {}

TokenTree ItemTree::TreeOf(int first_item, int items) const {
  std::vector<const v1::TokenSequence*> sequences;
  for (int item = first_item; item < first_item + items; ++item) {
    for (const v1::TokenSequence& each : prepared_.items(item).sequences()) {
      sequences.push_back(&each);
    }
  }
  return BuildTokenTree(sequences, options_);
}

template <typename Answer, typename Ask>
absl::StatusOr<std::vector<Answer>> ItemTree::Put(Subject& subject, Ask ask) const {
  if (!subject.redraws()) return ask(whole_, 0);
  std::vector<Answer> all;
  for (int item = 0; item < prepared_.items_size(); ++item) {
    subject.Redraw(item);
    ERODE_ASSIGN_OR_RETURN(std::vector<Answer> answers, ask(TreeOf(item, 1), all.size()));
    std::ranges::move(answers, std::back_inserter(all));
  }
  return all;
}

absl::StatusOr<std::vector<SequenceScore>> ItemTree::Score(LanguageSubject& subject,
                                                           Greedy greedy) const {
  return Put<SequenceScore>(subject, [&](const TokenTree& tree, uint32_t /*first*/) {
    return subject.Score(tree, greedy);
  });
}

absl::StatusOr<std::vector<Tokens>> ItemTree::Generate(LanguageSubject& subject,
                                                       const Decoding& decoding) const {
  return Put<Tokens>(subject, [&](const TokenTree& tree, uint32_t first) {
    return subject.Generate(tree, decoding, first);
  });
}

}  // namespace erode
