// A model family is a way to fill in this description of the one decoder.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

enum class Activation : uint8_t { kGelu, kGeluTanh, kRelu, kSilu };

struct DecoderConfig {
  // Checkpoint names of modules. An empty name means that the family has no such module.
  struct Names {
    // What the model with a head puts before all the names below but `head`.
    std::string root;
    std::string token_embedding;
    std::string position_embedding;
    std::string final_norm;
    std::string head;
    // Followed by the block's number, a dot, and the names below.
    std::string block;
    std::string attention_norm;
    // Either one module for all three, or one for each.
    std::vector<std::string> query_key_value;
    std::string attention_output;
    std::string mlp_norm;
    std::string mlp_gate;
    std::string mlp_input;
    std::string mlp_output;
    // The endings of the names of tensors that are not weights.
    std::vector<std::string> buffers;
  };

  int vocabulary = 0;
  int context = 0;
  int width = 0;
  int mlp_width = 0;
  int blocks = 0;
  int heads = 0;
  int key_value_heads = 0;
  int head_size = 0;

  // RMSNorm with no bias, instead of LayerNorm.
  bool rms_norm = false;
  double norm_epsilon = 0;
  Activation activation = Activation::kGelu;
  // What each block multiplies its attention scores by.
  std::vector<double> attention_scales;
  // Radians a position, for each pair of a head's dimensions. Empty without rotary positions.
  std::vector<float> rope_frequencies;
  float rope_gain = 1;

  // Matrices in blocks are [inputs, outputs] instead of [outputs, inputs].
  bool inputs_first = false;
  bool query_key_value_bias = false;
  bool attention_output_bias = false;
  bool mlp_bias = false;
  bool tied_embeddings = false;
  Names names;
};

// Reads the text of a config.json. Refuses, by name, whatever would change the computation and is
// not implemented.
absl::StatusOr<DecoderConfig> ReadDecoderConfig(std::string_view json);

}  // namespace erode
