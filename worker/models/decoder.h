#pragma once

#include <optional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "worker/models/decoder_config.h"
#include "worker/models/decoder_layout.h"
#include "worker/models/token_tree.h"
#include "worker/models/tree_attention.h"

namespace erode {

// The keys and values of one block along the path that one batch hands to the next.
struct CarriedPath {
  at::Tensor keys;
  at::Tensor values;
};

// The pass of one batch through a decoder-only transformer, a block at a time. It owns nothing:
// its arguments must outlive it. `hidden` is the residual stream, [rows, width].
class DecoderPass {
 public:
  // `weights` are indexed as in the layout's anatomy.
  DecoderPass(const DecoderConfig& config, const DecoderLayout& layout,
              const std::vector<at::Tensor>& weights, const TokenBatch& batch);

  at::Tensor Embed() const;

  // Leaves `hidden` as it was, and replaces `path` with the next batch's. The last block returns
  // only the batch's read rows.
  at::Tensor RunBlock(int block, const at::Tensor& hidden, CarriedPath& path) const;

  // Turns the last block's output into the head's input.
  at::Tensor Finish(const at::Tensor& hidden) const;

 private:
  at::Tensor Apply(const DecoderLayout::Module& linear, const at::Tensor& input,
                   std::optional<Activation> activation = std::nullopt) const;
  at::Tensor Normalize(const DecoderLayout::Module& norm, const at::Tensor& hidden) const;
  at::Tensor Rotate(const at::Tensor& heads) const;
  at::Tensor Attend(int block, const at::Tensor& input, CarriedPath& path) const;
  // The outputs of the MLP's hidden units.
  at::Tensor Activate(const DecoderLayout::Block& modules, const at::Tensor& input) const;
  at::Tensor Indexes(const std::vector<int32_t>& values) const;

  const DecoderConfig& config_;
  const DecoderLayout& layout_;
  const std::vector<at::Tensor>& weights_;
  const TokenBatch& batch_;
  TreeAttention attention_;
  // [rows, 1, head_size]; undefined without rotary positions.
  at::Tensor cosines_;
  at::Tensor sines_;
};

}  // namespace erode
