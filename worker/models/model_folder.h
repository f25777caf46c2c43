#pragma once

#include <filesystem>
#include <map>
#include <string>

#include <absl/status/statusor.h>

#include "worker/models/decoder_config.h"
#include "worker/models/decoder_layout.h"
#include "worker/models/model.h"

namespace erode {

// A model as transformers saves it, with its weights mapped read-only: the pristine copy.
class ModelFolder : public Model {
 public:
  // Reads config.json, and model.safetensors or the shards that its index names. Whatever is wrong
  // with the folder is InvalidArgument.
  static absl::StatusOr<ModelFolder> Open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const DecoderConfig& config() const { return config_; }
  const DecoderLayout& layout() const { return layout_; }
  const Anatomy& anatomy() const override { return layout_.anatomy; }
  const StoredTensor& pristine(int tensor) const override {
    return stored_.at(anatomy().tensors[tensor].name);
  }

  // A hash of the content of the configuration, the tokenizer and the weights.
  const std::string& fingerprint() const { return fingerprint_; }

  // Fails if one of those files has been touched since Open.
  absl::Status CheckUntouched() const override;

 private:
  ModelFolder() = default;

  absl::Status Load();
  absl::Status Watch(const std::string& name);
  absl::Status MapWeights();

  std::filesystem::path path_;
  // By file name.
  std::map<std::string, std::string> stamps_;
  DecoderConfig config_;
  StoredTensors stored_;
  DecoderLayout layout_;
  std::string fingerprint_;
};

}  // namespace erode
