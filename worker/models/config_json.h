#pragma once

#include <optional>
#include <string>

#include <absl/status/status.h>
#include <nlohmann/json.hpp>

#include "worker/models/decoder_config.h"

namespace erode {

// Typed reading of an object in config.json. A failed read gives a harmless value and leaves its
// error in `status`, if that is the first, so that a family reads as a plain list of settings.
class ConfigJson {
 public:
  // `object` and `status` must outlive this.
  ConfigJson(const nlohmann::json& object, absl::Status& status, std::string prefix = "")
      : object_(object), status_(status), prefix_(std::move(prefix)) {}

  // A null value counts as missing. Without a fallback, the key is required.
  bool Has(const std::string& key) const { return !Raw(key).is_null(); }
  int Size(const std::string& key, std::optional<int> fallback = std::nullopt) const;
  double Positive(const std::string& key, std::optional<double> fallback = std::nullopt) const;
  bool Flag(const std::string& key, bool fallback) const;
  std::string Text(const std::string& key, const std::string& fallback) const;
  Activation ActivationOf(const std::string& key, const std::string& fallback) const;
  ConfigJson Object(const std::string& key) const;
  const nlohmann::json& Raw(const std::string& key) const;

  // Refuses the key's value, unless it is missing or equals `supported`.
  void Only(const std::string& key, const nlohmann::json& supported) const;
  // Records `KEY: VALUE COMPLAINT`.
  void Refuse(const std::string& key, std::string_view complaint = "is not supported") const;

 private:
  const nlohmann::json& object_;
  absl::Status& status_;
  std::string prefix_;
};

// The families. Each is one line in decoder_config.cc.
DecoderConfig ReadGpt2(const ConfigJson& json);
DecoderConfig ReadLlama(const ConfigJson& json);
DecoderConfig ReadQwen2(const ConfigJson& json);

// Sets the rotary frequencies and gain, from either spelling of the settings. Needs the context
// and head size.
void ReadRope(const ConfigJson& json, DecoderConfig& config);

}  // namespace erode
