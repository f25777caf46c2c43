#include "worker/models/decoder.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <ATen/ops/cat.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "worker/models/linear.h"
#include "worker/models/memory.h"

namespace erode {

std::vector<at::Tensor> Decoder::AllocateKeys(int blocks, int64_t rows) const {
  std::vector<at::Tensor> parts;
  for (int first = 0, end = 0; first < blocks; first = end) {
    while (end < blocks && OptionsOf(end).device() == OptionsOf(first).device()) ++end;
    const at::Tensor run = AllocateResident(
        {end - first, 2, rows, config.key_value_heads, config.head_size}, OptionsOf(first));
    std::ranges::move(run.unbind(), std::back_inserter(parts));
  }
  return parts;
}

DecoderPass::DecoderPass(const Decoder& decoder, const TokenBatch& batch)
    : config_(decoder.config), layout_(decoder.layout), weights_(decoder.weights), batch_(batch) {
  if (config_.rope_frequencies.empty()) return;
  const at::Tensor angles = ToTensor(batch.positions, at::kCPU, at::kFloat)
                                .outer(ToTensor(config_.rope_frequencies, at::kCPU, at::kFloat))
                                .unsqueeze(1);
  const at::Tensor cosines = angles.cos().mul_(config_.rope_gain).to(decoder.dtype());
  const at::Tensor sines = angles.sin().mul_(config_.rope_gain).to(decoder.dtype());
  cosines_ = Roaming(at::cat({cosines, cosines}, 2));
  sines_ = Roaming(at::cat({sines.neg(), sines}, 2));
}

at::Tensor DecoderPass::Apply(const DecoderLayout::Module& linear, const at::Tensor& input,
                              std::optional<Activation> activation) const {
  const at::Tensor& weight = weights_[linear.weight];
  return Linear(input, config_.inputs_first ? weight.t() : weight,
                linear.bias == DecoderLayout::kAbsent ? at::Tensor() : weights_[linear.bias],
                activation);
}

at::Tensor DecoderPass::Normalize(const DecoderLayout::Module& norm,
                                  const at::Tensor& hidden) const {
  if (!config_.rms_norm) {
    return at::layer_norm(hidden, {config_.width}, weights_[norm.weight], weights_[norm.bias],
                          config_.norm_epsilon);
  }
  const at::Tensor gain = at::linalg_vector_norm(hidden, 2, {1}, /*keepdim=*/true, at::kFloat)
                              .square_()
                              .div_(config_.width)
                              .add_(config_.norm_epsilon)
                              .rsqrt_();
  return hidden.mul(gain).to(hidden.scalar_type()).mul_(weights_[norm.weight]);
}

// Dimension i of a head pairs with dimension i + head_size / 2.
at::Tensor DecoderPass::Rotate(const at::Tensor& heads) const {
  if (!cosines_.defined()) return heads;
  const int64_t half = config_.head_size / 2;
  at::Tensor rotated = heads.mul(cosines_.Beside(heads));
  for (const int64_t start : {int64_t{0}, half}) {
    rotated.narrow(2, start, half)
        .addcmul_(heads.narrow(2, half - start, half), sines_.Beside(heads).narrow(2, start, half));
  }
  return rotated;
}

at::Tensor DecoderPass::Attend(int block, const at::Tensor& input, Attention attention) const {
  std::vector<at::Tensor> projected;
  for (const DecoderLayout::Module& linear : layout_.blocks[block].query_key_value) {
    projected.push_back(Apply(linear, input).view({batch_.rows(), -1, config_.head_size}));
  }
  if (projected.size() == 1) {
    projected = projected[0].split_with_sizes(
        {config_.heads, config_.key_value_heads, config_.key_value_heads}, 1);
  }
  return attention(Rotate(projected[0]), Rotate(projected[1]), projected[2],
                   config_.attention_scales[block]);
}

at::Tensor DecoderPass::Activate(const DecoderLayout::Block& modules,
                                 const at::Tensor& input) const {
  if (modules.mlp_gate.weight == DecoderLayout::kAbsent) {
    return Apply(modules.mlp_input, input, config_.activation);
  }
  return Apply(modules.mlp_gate, input, config_.activation).mul_(Apply(modules.mlp_input, input));
}

at::Tensor DecoderPass::Embed() const {
  const auto look_up = [&](int table, const std::vector<int32_t>& rows) {
    return weights_[table].index_select(0, ToIndexes(rows, weights_[table].device()));
  };
  at::Tensor hidden = look_up(layout_.token_embedding, batch_.tokens);
  if (layout_.position_embedding != DecoderLayout::kAbsent) {
    hidden.add_(look_up(layout_.position_embedding, batch_.positions));
  }
  return hidden;
}

at::Tensor DecoderPass::RunBlock(int block, const at::Tensor& hidden, Attention attention) const {
  const DecoderLayout::Block& modules = layout_.blocks[block];
  at::Tensor stream = hidden.to(weights_[modules.attention_norm.weight].device());
  at::Tensor attended = Attend(block, Normalize(modules.attention_norm, stream), attention);
  if (block + 1 == config_.blocks) {
    const at::Tensor read = ToIndexes(batch_.read_rows, stream.device());
    stream = stream.index_select(0, read);
    if (batch_.read_rows.empty()) return stream;
    attended = attended.index_select(0, read);
  }
  stream = Apply(modules.attention_output, std::exchange(attended, {})).add_(stream);
  const at::Tensor units = Activate(modules, Normalize(modules.mlp_norm, stream));
  return stream.add_(Apply(modules.mlp_output, units));
}

at::Tensor DecoderPass::Finish(const at::Tensor& hidden) const {
  // A head that is tied to the embeddings is back on the first device.
  return Normalize(layout_.final_norm, hidden.to(weights_[layout_.final_norm.weight].device()))
      .to(weights_[layout_.head].device());
}

}  // namespace erode
