// A small random model for the engine's tests, and the devices to run it on.
#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include <ATen/Context.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "tests/matchers.h"
#include "worker/models/model_folder.h"

namespace erode {

inline constexpr int kWidth = 32;
inline constexpr int kVocabulary = 700;

inline ModelFolder RandomLlama() {
  const std::filesystem::path folder = testing::TempDir() + "erode-" + std::to_string(getpid());
  const nlohmann::json config = {{"model_type", "llama"},       {"vocab_size", kVocabulary},
                                 {"hidden_size", kWidth},       {"intermediate_size", kWidth},
                                 {"num_hidden_layers", 4},      {"num_attention_heads", 4},
                                 {"tie_word_embeddings", true}, {"max_position_embeddings", 64}};
  std::vector<TensorInfo> tensors = {{"embed_tokens.weight", {kVocabulary, kWidth}},
                                     {"norm.weight", {kWidth}}};
  for (int block = 0; block < 4; ++block) {
    const std::string prefix = "layers." + std::to_string(block) + ".";
    for (const char* name : {"input_layernorm", "post_attention_layernorm"}) {
      tensors.push_back({prefix + name + ".weight", {kWidth}});
    }
    for (const char* name : {"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate",
                             "mlp.up", "mlp.down"}) {
      tensors.push_back({prefix + name + "_proj.weight", {kWidth, kWidth}});
    }
  }
  std::string bytes = SafetensorsHeader(tensors, v1::DTYPE_FP32);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (const TensorInfo& tensor : tensors) {
    std::normal_distribution<float> normal(tensor.shape.size() == 1 ? 1 : 0, 0.2);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const float value = normal(random);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  EXPECT_THAT(CreateFolder(folder), IsOk());
  EXPECT_THAT(WriteFile(folder / "config.json", config.dump()), IsOk());
  EXPECT_THAT(WriteFile(folder / "tokenizer.json", ""), IsOk());
  EXPECT_THAT(WriteFile(folder / "model.safetensors", bytes), IsOk());
  ModelFolder model = ModelFolder::Open(folder).value();
  std::filesystem::remove_all(folder);
  return model;
}

inline std::vector<std::string> Devices() {
  if (at::getNumGPUs() == 0) return {"cpu"};
  return {"cpu", "cuda:0"};
}

}  // namespace erode
