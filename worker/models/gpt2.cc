#include <cmath>

#include "worker/models/config_json.h"

namespace erode {

DecoderConfig ReadGpt2(const ConfigJson& json) {
  DecoderConfig config;
  // transformers lets the general name of a size stand in for GPT-2's own.
  config.vocabulary = json.Size("vocab_size", 50257);
  config.context = json.Size("max_position_embeddings", json.Size("n_positions", 1024));
  config.width = json.Size("hidden_size", json.Size("n_embd", 768));
  config.mlp_width = json.Size("n_inner", 4 * config.width);
  config.blocks = json.Size("num_hidden_layers", json.Size("n_layer", 12));
  config.heads = json.Size("num_attention_heads", json.Size("n_head", 12));
  config.key_value_heads = config.heads;
  config.head_size = config.width / config.heads;
  if (config.width % config.heads != 0) json.Refuse("n_head", "does not divide n_embd");

  config.norm_epsilon = json.Positive("layer_norm_epsilon", 1e-5);
  config.activation = json.ActivationOf("activation_function", "gelu_new");
  const double scale = json.Flag("scale_attn_weights", true) ? 1 / std::sqrt(config.head_size) : 1;
  const bool by_depth = json.Flag("scale_attn_by_inverse_layer_idx", false);
  for (int depth = 1; depth <= config.blocks; ++depth) {
    config.attention_scales.push_back(by_depth ? scale / depth : scale);
  }

  config.inputs_first = true;
  config.query_key_value_bias = true;
  config.attention_output_bias = true;
  config.mlp_bias = true;
  config.tied_embeddings = json.Flag("tie_word_embeddings", true);
  config.names = {.root = "transformer.",
                  .token_embedding = "wte",
                  .position_embedding = "wpe",
                  .final_norm = "ln_f",
                  .head = "lm_head",
                  .block = "h.",
                  .attention_norm = "ln_1",
                  .query_key_value = {"attn.c_attn"},
                  .attention_output = "attn.c_proj",
                  .mlp_norm = "ln_2",
                  .mlp_input = "mlp.c_fc",
                  .mlp_output = "mlp.c_proj",
                  .buffers = {".attn.bias", ".attn.masked_bias"}};
  return config;
}

}  // namespace erode
