#include "worker/models/tree_walk.h"

#include <ATen/ops/cat.h>

#include "worker/models/memory.h"
#include "worker/models/tensors.h"
#include "worker/models/tree_attention.h"

namespace erode {

TreeWalk::TreeWalk(const Decoder& decoder, const TokenTree& tree, ActivationCache& cache,
                   const WalkOptions& options)
    : decoder_(decoder),
      tree_(tree),
      cache_(cache),
      tap_(options.tap),
      paths_(decoder.config.blocks) {
  const DecoderConfig& config = decoder.config;
  const int boundary = std::min(options.first_damaged_block, config.blocks - 1);
  if (const ActivationCache::Entry* found = cache.Find(tree.id, boundary)) found_ = *found;
  if (!options.fill_cache || tap_ || boundary == found_.block) return;

  const int64_t bytes = decoder.footprint().CacheBytes(tree, boundary, options.with_keys);
  if (!cache.MakeRoom(bytes, boundary, /*spare_latest=*/found_.block > 0)) return;
  kept_ = {tree.id, boundary, bytes,
           AllocateResident({tree.rows, config.width}, decoder.OptionsOf(boundary))};
  if (options.with_keys) kept_.keys_and_values = decoder.AllocateKeys(boundary, tree.rows);
}

at::Tensor TreeWalk::Advance(KeySink sink) {
  const TokenBatch& batch = next();
  const auto own_rows = [&](const at::Tensor& all) {
    return all.narrow(0, first_row_, batch.rows());
  };
  const auto hand_over = [&](int block, const at::Tensor& keys, const at::Tensor& values) {
    sink(block, keys, values);
    if (block >= std::ssize(kept_.keys_and_values)) return;
    own_rows(kept_.keys_and_values[block][0]).copy_(keys);
    own_rows(kept_.keys_and_values[block][1]).copy_(values);
  };
  const std::vector<at::Tensor>& cached = found_.keys_and_values;
  for (int block = 0; block < std::ssize(cached); ++block) {
    hand_over(block, own_rows(cached[block][0]), own_rows(cached[block][1]));
  }

  const DecoderPass pass(decoder_, batch);
  const TreeAttention attention(batch, decoder_.dtype());
  const Roaming carry(batch.carry);
  at::Tensor hidden = found_.block > 0 ? own_rows(found_.hidden) : pass.Embed();
  for (int block = found_.block; block < decoder_.config.blocks; ++block) {
    if (block > 0 && block == kept_.block) own_rows(kept_.hidden).copy_(hidden);
    const auto attend = [&](const at::Tensor& queries, at::Tensor keys, at::Tensor values,
                            double scale) {
      hand_over(block, keys, values);
      CarriedPath& path = paths_[block];
      if (batch.carried > 0) {
        keys = at::cat({path.keys, keys});
        values = at::cat({path.values, values});
      }
      path = {keys.index_select(0, carry.Beside(keys)), values.index_select(0, carry.Beside(keys))};
      return attention.Attend(queries, keys, values, scale);
    };
    hidden = pass.RunBlock(block, hidden, attend);
    if (tap_ && !tap_(block, batch, hidden)) break;
  }

  first_row_ += batch.rows();
  ++next_;
  if (done() && kept_.block > 0) cache_.Add(kept_);
  return batch.read_rows.empty() || tap_ ? hidden : pass.Finish(hidden);
}

}  // namespace erode
