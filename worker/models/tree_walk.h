#pragma once

#include <functional>
#include <vector>

#include "worker/models/activation_cache.h"
#include "worker/models/decoder.h"
#include "worker/models/token_tree.h"

namespace erode {

struct WalkOptions {
  int first_damaged_block = 0;
  // Whether to cache, for later walks, what lies below that block.
  bool fill_cache = false;
  // Whether keys and values are wanted. All walks of one tree must agree on this.
  bool with_keys = false;
  // Sees the output of each block that is run, and says whether to run the next. It must stop
  // every batch at the same block. A walk with a tap fills no cache, and gives the head no input.
  std::function<bool(int block, const TokenBatch& batch, const at::Tensor& hidden)> tap;
};

// Takes the batches of a tree through a decoder, in order, from the highest cached block that the
// damage cannot have reached. Its arguments must outlive it, and nothing else may use the cache
// until it is done or destroyed.
class TreeWalk {
 public:
  // Both tensors are [rows, key_value_heads, head_size].
  using KeySink =
      absl::FunctionRef<void(int block, const at::Tensor& keys, const at::Tensor& values)>;

  TreeWalk(const Decoder& decoder, const TokenTree& tree, ActivationCache& cache,
           const WalkOptions& options);

  bool done() const { return next_ == tree_.batches.size(); }
  const TokenBatch& next() const { return tree_.batches[next_]; }

  // Does the next batch, and returns the head's input for its read rows. With `with_keys`, `sink`
  // gets the keys and values of every block.
  at::Tensor Advance(KeySink sink = [](int, const at::Tensor&, const at::Tensor&) {});

  const Decoder& decoder() const { return decoder_; }
  const TokenTree& tree() const { return tree_; }

 private:
  // One block's, along the path that a batch hands to the next.
  struct CarriedPath {
    at::Tensor keys;
    at::Tensor values;
  };

  Decoder decoder_;
  const TokenTree& tree_;
  ActivationCache& cache_;
  decltype(WalkOptions::tap) tap_;
  // An entry at block 0 stands for none.
  ActivationCache::Entry found_{};
  ActivationCache::Entry kept_{};
  std::vector<CarriedPath> paths_;
  size_t next_ = 0;
  int64_t first_row_ = 0;
};

}  // namespace erode
