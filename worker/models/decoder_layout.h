#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/models/anatomy.h"
#include "worker/models/decoder_config.h"
#include "worker/models/safetensors.h"

namespace erode {

// Which tensor of the anatomy plays each role in the decoder.
struct DecoderLayout {
  static constexpr int kAbsent = -1;

  struct Module {
    int weight = kAbsent;
    int bias = kAbsent;
  };

  struct Block {
    Module attention_norm;
    // One module, or three.
    std::vector<Module> query_key_value;
    Module attention_output;
    Module mlp_norm;
    Module mlp_gate;
    Module mlp_input;
    Module mlp_output;
  };

  Anatomy anatomy;
  int token_embedding = kAbsent;
  int position_embedding = kAbsent;
  std::vector<Block> blocks;
  Module final_norm;
  int head = kAbsent;
};

// The tensors that `config` calls for, with `root` before their names.
DecoderLayout ExpectedLayout(const DecoderConfig& config, std::string root = "");

// Finds the tensors that `config` calls for. One that is missing, misshapen or left over is an
// error, since the checkpoint would then be of some other model.
absl::StatusOr<DecoderLayout> LayOutDecoder(const DecoderConfig& config,
                                            const StoredTensors& stored);

}  // namespace erode
