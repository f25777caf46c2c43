// Random models, for the engine's tests and its benchmark.
#pragma once

#include <string_view>

#include "worker/models/model_folder.h"

namespace erode {

inline constexpr int kWidth = 32;
inline constexpr int kVocabulary = 700;

// Four blocks, with tied embeddings and keys that heads share.
inline constexpr std::string_view kTinyLlama = R"({"model_type": "llama", "vocab_size": 700,
  "hidden_size": 32, "intermediate_size": 171, "num_hidden_layers": 4, "num_attention_heads": 4,
  "num_key_value_heads": 2, "tie_word_embeddings": true, "max_position_embeddings": 64})";

// Four blocks, with biases, learned positions and a head of its own.
inline constexpr std::string_view kTinyGpt2 = R"({"model_type": "gpt2", "vocab_size": 700,
  "n_embd": 32, "n_inner": 255, "n_layer": 4, "n_head": 4, "n_positions": 64,
  "tie_word_embeddings": false})";

// The model of this config.json, saved as `dtype`. Its weights are the same on every machine.
// Throws if the temporary folder cannot take it.
ModelFolder RandomModel(std::string_view config, v1::Dtype dtype = v1::DTYPE_FP32);

}  // namespace erode
