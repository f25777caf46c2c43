// Llama 2 and 3, SmolLM2 and Qwen2.
#include <cmath>

#include "worker/models/config_json.h"

namespace erode {

DecoderConfig ReadLlama(const ConfigJson& json) {
  DecoderConfig config;
  config.vocabulary = json.Size("vocab_size");
  config.context = json.Size("max_position_embeddings");
  config.width = json.Size("hidden_size");
  config.mlp_width = json.Size("intermediate_size");
  config.blocks = json.Size("num_hidden_layers");
  config.heads = json.Size("num_attention_heads");
  config.key_value_heads = json.Size("num_key_value_heads", config.heads);
  config.head_size = json.Size("head_dim", config.width / config.heads);
  if (config.heads % config.key_value_heads != 0) {
    json.Refuse("num_key_value_heads", "does not divide num_attention_heads");
  }

  config.rms_norm = true;
  config.norm_epsilon = json.Positive("rms_norm_eps", 1e-6);
  config.activation = json.ActivationOf("hidden_act", "silu");
  config.attention_scales.assign(config.blocks, 1 / std::sqrt(config.head_size));
  ReadRope(json, config);

  config.query_key_value_bias = json.Flag("attention_bias", false);
  config.attention_output_bias = config.query_key_value_bias;
  config.mlp_bias = json.Flag("mlp_bias", false);
  config.tied_embeddings = json.Flag("tie_word_embeddings", false);
  config.names = {.root = "model.",
                  .token_embedding = "embed_tokens",
                  .final_norm = "norm",
                  .head = "lm_head",
                  .block = "layers.",
                  .attention_norm = "input_layernorm",
                  .query_key_value = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                  .attention_output = "self_attn.o_proj",
                  .mlp_norm = "post_attention_layernorm",
                  .mlp_gate = "mlp.gate_proj",
                  .mlp_input = "mlp.up_proj",
                  .mlp_output = "mlp.down_proj",
                  .buffers = {".rotary_emb.inv_freq"}};
  return config;
}

DecoderConfig ReadQwen2(const ConfigJson& json) {
  DecoderConfig config = ReadLlama(json);
  config.query_key_value_bias = true;
  config.attention_output_bias = false;
  config.mlp_bias = false;
  return config;
}

}  // namespace erode
