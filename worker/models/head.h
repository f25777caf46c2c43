#pragma once

#include <ATen/core/Tensor.h>
#include <absl/types/span.h>

#include "worker/models/sequence_score.h"
#include "worker/models/token_tree.h"

namespace erode {

// Scores the batch's targets and folds them into their sequences' `scores`. `features` is
// [read rows, width] and `head` is [vocabulary, width]. The logits are never held whole.
void ScoreTargets(const at::Tensor& features, const at::Tensor& head, const TokenBatch& batch,
                  Greedy greedy, absl::Span<SequenceScore> scores);

}  // namespace erode
