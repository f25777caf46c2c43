#include "worker/models/head.h"

#include <cmath>

#include <ATen/ops/stack.h>

#include "worker/models/footprint.h"
#include "worker/models/linear.h"
#include "worker/models/tensors.h"

namespace erode {

void ScoreTargets(const at::Tensor& features, const at::Tensor& head, const TokenBatch& batch,
                  Greedy greedy, absl::Span<SequenceScore> scores) {
  const int64_t vocabulary = head.size(0);
  const int64_t columns = LogitColumns(features.size(0), head.is_cpu());
  // The targets in each slice of the vocabulary: their numbers, and their places in its logits.
  std::vector<std::vector<int32_t>> numbers((vocabulary + columns - 1) / columns);
  std::vector<std::vector<int32_t>> places(numbers.size());
  for (int32_t number = 0; const TokenBatch::Target& target : batch.targets) {
    const int64_t slice = target.token / columns;
    const int64_t width = std::min(columns, vocabulary - (slice * columns));
    numbers[slice].push_back(number++);
    places[slice].push_back(static_cast<int32_t>((target.read * width) + (target.token % columns)));
  }

  const at::Tensor chosen = features.new_empty({std::ssize(batch.targets)}, at::kFloat);
  std::vector<at::Tensor> maxima;
  std::vector<at::Tensor> sums;
  std::vector<at::Tensor> ties;
  for (size_t slice = 0; const at::Tensor& rows : head.split(columns)) {
    const at::Tensor logits = Linear(features, rows).to(at::kFloat);
    chosen.index_copy_(0, ToIndexes(numbers[slice], head.device()),
                       logits.take(ToIndexes(places[slice], head.device())));
    ++slice;
    logits.sub_(maxima.emplace_back(logits.amax(1)).unsqueeze(1));
    if (greedy == Greedy::kCompute) ties.push_back(logits.sign().add_(1).sum(1));
    sums.push_back(logits.exp_().sum(1));
  }

  // [slices, rows], and then [rows].
  const auto gather = [](const std::vector<at::Tensor>& parts) {
    return at::stack(parts).to(at::kCPU, at::kDouble);
  };
  const at::Tensor tops = gather(maxima);
  const at::Tensor top = tops.amax(0);
  const at::Tensor log_total = tops.sub(top).exp_().mul_(gather(sums)).sum(0).log_();
  const at::Tensor tied = ties.empty() ? top : gather(ties).mul_(tops.eq(top)).sum(0);
  const at::Tensor logit = chosen.to(at::kCPU, at::kDouble);
  const auto read = [](const at::Tensor& vector, int64_t at) {
    return vector.const_data_ptr<double>()[at];
  };
  for (int64_t number = 0; const TokenBatch::Target& target : batch.targets) {
    const double below_top = read(logit, number++) - read(top, target.read);
    SequenceScore& score = scores[target.sequence];
    score.log_likelihood += below_top - read(log_total, target.read);
    if (greedy == Greedy::kCompute)
      score.greedy *= below_top == 0 ? 1 / read(tied, target.read) : 0;
  }
}

}  // namespace erode
