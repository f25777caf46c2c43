#include "worker/models/decoder_layout.h"

#include <algorithm>
#include <functional>
#include <limits>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

using Module = DecoderLayout::Module;

class LayoutBuilder {
 public:
  LayoutBuilder(const DecoderConfig& config, std::string root)
      : config_(config), names_(config.names), root_(std::move(root)) {}

  DecoderLayout Build() && {
    layout_.anatomy = {config_.blocks, config_.heads, config_.head_size};
    prefix_ = root_;
    layout_.token_embedding = AddTable(root_ + names_.token_embedding, config_.vocabulary);
    if (!names_.position_embedding.empty()) {
      layout_.position_embedding = AddTable(root_ + names_.position_embedding, config_.context);
    }
    for (block_ = 0; block_ < config_.blocks; ++block_) {
      prefix_ = absl::StrCat(root_, names_.block, block_, ".");
      DecoderLayout::Block& block = layout_.blocks.emplace_back();
      AddAttention(block);
      AddMlp(block);
    }
    prefix_ = root_;
    layout_.final_norm = AddNorm(names_.final_norm);
    layout_.head = config_.tied_embeddings ? layout_.token_embedding
                                           : AddTable(names_.head, config_.vocabulary);
    return std::move(layout_);
  }

 private:
  int Add(const std::string& module, bool is_bias, std::vector<int64_t> shape, Part part) {
    layout_.anatomy.tensors.push_back(
        {module + (is_bias ? ".bias" : ".weight"), std::move(shape), block_, part, is_bias});
    return static_cast<int>(layout_.anatomy.tensors.size()) - 1;
  }

  int AddTable(const std::string& module, int rows) {
    return Add(module, false, {rows, config_.width}, Part::kEmbedding);
  }

  Module AddNorm(const std::string& name) {
    Module norm = {Add(prefix_ + name, false, {config_.width}, Part::kNorm)};
    if (!config_.rms_norm) norm.bias = Add(prefix_ + name, true, {config_.width}, Part::kNorm);
    return norm;
  }

  Module AddLinear(const std::string& name, int64_t inputs, int64_t outputs, bool bias, Part part) {
    std::vector<int64_t> shape = {outputs, inputs};
    if (config_.inputs_first) std::ranges::reverse(shape);
    Module linear = {Add(prefix_ + name, false, shape, part)};
    if (bias) linear.bias = Add(prefix_ + name, true, {outputs}, part);
    return linear;
  }

  // Calls `mark` with each tensor of a linear module and the axis of its outputs.
  template <typename Mark>
  void MarkOutputs(const Module& linear, Mark mark) {
    mark(layout_.anatomy.tensors[linear.weight], config_.inputs_first ? 1 : 0);
    if (linear.bias != DecoderLayout::kAbsent) mark(layout_.anatomy.tensors[linear.bias], 0);
  }

  void AddAttention(DecoderLayout::Block& block) {
    block.attention_norm = AddNorm(names_.attention_norm);
    const int64_t queries = int64_t{config_.heads} * config_.head_size;
    const int64_t keys = int64_t{config_.key_value_heads} * config_.head_size;
    const auto add = [&](int index, int64_t outputs, const std::vector<int64_t>& head_offsets) {
      block.query_key_value.push_back(AddLinear(names_.query_key_value[index], config_.width,
                                                outputs, config_.query_key_value_bias,
                                                Part::kAttention));
      if (head_offsets.empty()) return;
      MarkOutputs(block.query_key_value.back(),
                  [&](TensorInfo& tensor, int axis) { tensor.heads = {axis, head_offsets}; });
    };
    // Keys and values that heads share belong to none of them.
    using Offsets = std::vector<int64_t>;
    const bool shared = keys != queries;
    if (names_.query_key_value.size() == 1) {
      add(0, queries + (2 * keys), shared ? Offsets{0} : Offsets{0, queries, 2 * queries});
    } else {
      add(0, queries, {0});
      for (const int index : {1, 2}) add(index, keys, shared ? Offsets{} : Offsets{0});
    }
    block.attention_output = AddLinear(names_.attention_output, queries, config_.width,
                                       config_.attention_output_bias, Part::kAttention);
    layout_.anatomy.tensors[block.attention_output.weight].heads = {config_.inputs_first ? 0 : 1,
                                                                    {0}};
  }

  void AddMlp(DecoderLayout::Block& block) {
    block.mlp_norm = AddNorm(names_.mlp_norm);
    const auto add_input = [&](const std::string& name) {
      const Module linear =
          AddLinear(name, config_.width, config_.mlp_width, config_.mlp_bias, Part::kMlp);
      MarkOutputs(linear, [&](TensorInfo& tensor, int axis) {
        tensor.neurons = {axis, prefix_ + names_.mlp_input};
      });
      return linear;
    };
    if (!names_.mlp_gate.empty()) block.mlp_gate = add_input(names_.mlp_gate);
    block.mlp_input = add_input(names_.mlp_input);
    block.mlp_output = AddLinear(names_.mlp_output, config_.mlp_width, config_.width,
                                 config_.mlp_bias, Part::kMlp);
  }

  const DecoderConfig& config_;
  const DecoderConfig::Names& names_;
  const std::string root_;
  std::string prefix_;
  int block_ = -1;
  DecoderLayout layout_;
};

absl::Status CheckStored(const TensorInfo& wanted, const StoredTensors& stored) {
  const auto found = stored.find(wanted.name);
  if (found == stored.end()) return BadInput("the checkpoint lacks tensor ", wanted.name);
  const StoredTensor& tensor = found->second;
  if (!tensor.dtype.has_value()) {
    return BadInput("tensor ", wanted.name, " has type ", Quoted(tensor.type_name),
                    "; erode reads F32, BF16 and F16");
  }
  if (tensor.shape != wanted.shape) {
    return BadInput("tensor ", wanted.name, " has shape [", absl::StrJoin(tensor.shape, ", "),
                    "], and config.json calls for [", absl::StrJoin(wanted.shape, ", "), "]");
  }
  if (wanted.size() > std::numeric_limits<int32_t>::max()) {
    return BadInput("tensor ", wanted.name, " has ", wanted.size(), " elements; the limit is 2^31");
  }
  return absl::OkStatus();
}

}  // namespace

DecoderLayout ExpectedLayout(const DecoderConfig& config, std::string root) {
  return LayoutBuilder(config, std::move(root)).Build();
}

absl::StatusOr<DecoderLayout> LayOutDecoder(const DecoderConfig& config,
                                            const StoredTensors& stored) {
  if (config.blocks > std::ssize(stored)) {
    return BadInput("config.json calls for ", config.blocks,
                    " blocks, and the checkpoint has only ", Count(std::ssize(stored), "tensor"));
  }
  const DecoderConfig::Names& names = config.names;
  const bool bare = stored.contains(names.token_embedding + ".weight");
  DecoderLayout layout = ExpectedLayout(config, bare ? "" : names.root);

  absl::flat_hash_set<std::string> used;
  for (const TensorInfo& tensor : layout.anatomy.tensors) {
    ERODE_RETURN_IF_ERROR(CheckStored(tensor, stored));
    used.insert(tensor.name);
  }
  const StoredTensor& head = stored.at(layout.anatomy.tensors[layout.head].name);
  for (const auto& [name, tensor] : stored) {
    const auto ends_name = std::bind_front(absl::EndsWith, name);
    if (used.contains(name) || std::ranges::any_of(names.buffers, ends_name)) continue;
    if (name != names.head + ".weight") {
      return BadInput("the checkpoint has tensor ", Quoted(name), ", which erode would not use");
    }
    if (!std::ranges::equal(tensor.bytes, head.bytes)) {
      return BadInput("tie_word_embeddings is true, but ", name, " differs from the embeddings");
    }
  }
  return layout;
}

}  // namespace erode
