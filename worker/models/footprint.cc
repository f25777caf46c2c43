#include "worker/models/footprint.h"

#include <algorithm>

namespace erode {
namespace {

constexpr int64_t kPoolBytes = 256 << 20;
constexpr int64_t kFloatBytes = sizeof(float);

int64_t LongestPath(const TokenBatch& batch) { return std::ranges::max(batch.positions) + 1; }

}  // namespace

int64_t LogitColumns(int64_t rows, bool on_cpu) {
  // On the CPU, they should still be in cache when they are reduced. A GPU wants few, large steps.
  const int64_t logits = on_cpu ? 1 << 20 : 1 << 25;
  return std::clamp<int64_t>(logits / rows / 256 * 256, 256, logits / 256);
}

Footprint::Footprint(const DecoderConfig& config, const Anatomy& anatomy, int64_t element_bytes,
                     bool on_cpu)
    : config_(config),
      element_bytes_(element_bytes),
      weight_bytes_(anatomy.CountWeights() * element_bytes),
      on_cpu_(on_cpu) {}

// The budget, or an eighth of the weights if that is more; but always enough for one batch of
// prompts and one response.
int32_t Footprint::PoolSlots(const TokenTree& tree, int64_t new_tokens) const {
  const int64_t budget =
      std::max(kPoolBytes, weight_bytes_ / 8) / (config_.blocks * KeyValueSize() * element_bytes_);
  int64_t least = 0;
  for (const TokenBatch& batch : tree.batches) {
    least = std::max(least, batch.carried + batch.rows() + new_tokens);
  }
  const int64_t most = tree.rows + (tree.sequences * new_tokens);
  return static_cast<int32_t>(std::clamp(budget, least, most));
}

int64_t Footprint::CacheBytes(const TokenTree& tree, int block, bool with_keys) const {
  return tree.rows * (config_.width + (with_keys ? block * KeyValueSize() : 0)) * element_bytes_;
}

int64_t Footprint::BatchBytes(const TokenBatch& batch) const {
  const int64_t rows = batch.rows();
  const int64_t carried = std::max<int64_t>(batch.carried, std::ssize(batch.carry));
  const int64_t held = (rows * 2 * (config_.width + QuerySize() + config_.mlp_width)) +
                       (((rows + carried) * 2) + (carried * config_.blocks)) * KeyValueSize();
  // The masks; and off the CPU, one tile's scores and fp32 copies of all that it sees.
  const int64_t seen = LongestPath(batch) + kMostTileRows;
  const int64_t attention =
      (rows * seen) +
      (on_cpu_ ? 0 : 3 * seen * ((int64_t{config_.heads} * kMostTileRows) + QuerySize()));
  const int64_t reads = std::max<int64_t>(std::ssize(batch.read_rows), 1);
  const int64_t logits =
      2 * reads * std::min<int64_t>(LogitColumns(reads, on_cpu_), config_.vocabulary);
  return (held * element_bytes_) + ((attention + logits) * kFloatBytes);
}

int64_t Footprint::WorkingBytes(const TokenTree& tree, int64_t new_tokens) const {
  int64_t bytes = 0;
  int64_t longest = 0;
  for (const TokenBatch& batch : tree.batches) {
    bytes = std::max(bytes, BatchBytes(batch));
    longest = std::max(longest, LongestPath(batch) + new_tokens);
  }
  const bool fp32 = element_bytes_ == kFloatBytes;
  // Not every processor multiplies half-precision matrices as they are.
  if (on_cpu_ && !fp32) {
    const int64_t outputs = std::max(config_.mlp_width, new_tokens > 0 ? config_.vocabulary : 0);
    bytes += config_.width * outputs * kFloatBytes;
  }
  if (new_tokens == 0) return bytes;

  const int64_t rows = std::clamp(tree.sequences, kCheapStepRows, kMostStepRows);
  // Unless they are read in place, each row's keys and values are gathered, and widened.
  const int64_t gathered = on_cpu_ && fp32 ? 0 : rows * longest * KeyValueSize();
  const int64_t step = (gathered * (element_bytes_ + 2 * kFloatBytes)) +
                       (3 * rows * config_.vocabulary * kFloatBytes);
  const int64_t pool = int64_t{PoolSlots(tree, new_tokens)} * config_.blocks * KeyValueSize();
  return bytes + step + (pool * element_bytes_);
}

double Footprint::Operations(const TokenTree& tree, int64_t new_tokens) const {
  // The first token of a response comes from its prompt's last row.
  const auto steps = static_cast<double>(std::max<int64_t>(new_tokens - 1, 0));
  const double written = tree.sequences * steps;
  double reads = written;
  // Of a row and one that it attends to.
  double pairs = written * (steps + 1) / 2;
  for (const TokenBatch& batch : tree.batches) {
    reads += static_cast<double>(batch.read_rows.size());
    for (const int32_t position : batch.positions) pairs += position + 1;
    for (const TokenBatch::Target& target : batch.targets) {
      pairs += steps * (batch.positions[batch.read_rows[target.read]] + 1);
    }
  }
  // Multiply-adds for a row, before and after attention. The last block does the latter only for
  // rows that are read.
  const double width = config_.width;
  const int mlp_matrices = config_.names.mlp_gate.empty() ? 2 : 3;
  const double before = width * static_cast<double>(QuerySize() + KeyValueSize());
  const double after =
      width * static_cast<double>(QuerySize() + (int64_t{mlp_matrices} * config_.mlp_width));
  const double rows = static_cast<double>(tree.rows) + written;
  return 2 * ((rows * ((config_.blocks * (before + after)) - after)) +
              (reads * (after + (width * config_.vocabulary))) +
              (pairs * config_.blocks * 2 * static_cast<double>(QuerySize())));
}

}  // namespace erode
