#pragma once

#include <optional>
#include <vector>

#include <ATen/core/Tensor.h>
#include <absl/functional/function_ref.h>

#include "worker/models/decoder_config.h"
#include "worker/models/decoder_layout.h"
#include "worker/models/footprint.h"
#include "worker/models/tensors.h"
#include "worker/models/token_tree.h"

namespace erode {

// A decoder-only transformer with some weights. It owns nothing. Its blocks may lie on different
// devices, but each lies on one.
struct Decoder {
  // [vocabulary, width]
  const at::Tensor& head() const { return weights[layout.head]; }
  at::ScalarType dtype() const { return weights.front().scalar_type(); }
  Footprint footprint() const {
    return {config, layout.anatomy, head().element_size(), head().is_cpu()};
  }
  at::TensorOptions OptionsOf(int block) const {
    return weights[layout.blocks[block].attention_norm.weight].options();
  }

  // For each of the first `blocks`, on its device: room for the keys and values of `rows` tokens,
  // [2, rows, key_value_heads, head_size].
  std::vector<at::Tensor> AllocateKeys(int blocks, int64_t rows) const;

  const DecoderConfig& config;
  const DecoderLayout& layout;
  // Indexed as in the layout's anatomy.
  const std::vector<at::Tensor>& weights;
};

// Takes the batch's queries [rows, heads, size] and its keys and values [rows, key_value_heads,
// size], and adds those of earlier tokens. Returns [rows, heads * size].
using Attention = absl::FunctionRef<at::Tensor(const at::Tensor& queries, const at::Tensor& keys,
                                               const at::Tensor& values, double scale)>;

// The pass of one batch through a decoder, a block at a time. It owns nothing:
// its arguments must outlive it. `hidden` is the residual stream, [rows, width].
class DecoderPass {
 public:
  // Of the batch, it reads only the tokens, the positions and the read rows.
  DecoderPass(const Decoder& decoder, const TokenBatch& batch);

  at::Tensor Embed() const;

  // Leaves `hidden` as it was, on any device. The last block returns only the batch's read rows.
  at::Tensor RunBlock(int block, const at::Tensor& hidden, Attention attention) const;

  // Turns the last block's output into the head's input, on the head's device.
  at::Tensor Finish(const at::Tensor& hidden) const;

 private:
  at::Tensor Apply(const DecoderLayout::Module& linear, const at::Tensor& input,
                   std::optional<Activation> activation = std::nullopt) const;
  at::Tensor Normalize(const DecoderLayout::Module& norm, const at::Tensor& hidden) const;
  at::Tensor Rotate(const at::Tensor& heads) const;
  at::Tensor Attend(int block, const at::Tensor& input, Attention attention) const;
  // The outputs of the MLP's hidden units.
  at::Tensor Activate(const DecoderLayout::Block& modules, const at::Tensor& input) const;

  const DecoderConfig& config_;
  const DecoderLayout& layout_;
  const std::vector<at::Tensor>& weights_;
  const TokenBatch& batch_;
  // [rows, 1, head_size]; undefined without rotary positions.
  Roaming cosines_;
  Roaming sines_;
};

}  // namespace erode
