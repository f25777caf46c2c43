#include "worker/models/config_json.h"

#include "common/status.h"
#include "common/text.h"

namespace erode {

const nlohmann::json& ConfigJson::Raw(const std::string& key) const {
  static const nlohmann::json missing;
  const auto found = object_.find(key);
  return found == object_.end() ? missing : *found;
}

void ConfigJson::Refuse(const std::string& key, std::string_view complaint) const {
  status_.Update(Has(key) ? BadInput(prefix_, key, ": ", Printable(Raw(key).dump().substr(0, 100)),
                                     " ", complaint)
                          : BadInput(prefix_, key, " is missing"));
}

void ConfigJson::Only(const std::string& key, const nlohmann::json& supported) const {
  if (Has(key) && Raw(key) != supported) Refuse(key);
}

int ConfigJson::Size(const std::string& key, std::optional<int> fallback) const {
  constexpr int kLargest = 1 << 24;
  if (!Has(key) && fallback.has_value()) return *fallback;
  if (Raw(key).is_number_integer() && Raw(key) >= 1 && Raw(key) <= kLargest) return Raw(key);
  Refuse(key, absl::StrCat("is not a whole number from 1 to ", kLargest));
  return 1;
}

double ConfigJson::Positive(const std::string& key, std::optional<double> fallback) const {
  if (!Has(key) && fallback.has_value()) return *fallback;
  if (Raw(key).is_number() && Raw(key) > 0) return Raw(key);
  Refuse(key, "is not a positive number");
  return 1;
}

bool ConfigJson::Flag(const std::string& key, bool fallback) const {
  if (Raw(key).is_boolean()) return Raw(key);
  if (Has(key)) Refuse(key, "is neither true nor false");
  return fallback;
}

std::string ConfigJson::Text(const std::string& key, const std::string& fallback) const {
  if (Raw(key).is_string()) return Raw(key);
  if (Has(key)) Refuse(key, "is not a string");
  return fallback;
}

Activation ConfigJson::ActivationOf(const std::string& key, const std::string& fallback) const {
  const std::string name = Text(key, fallback);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return Activation::kGeluTanh;
  if (name == "silu" || name == "swish") return Activation::kSilu;
  if (name == "relu") return Activation::kRelu;
  if (name != "gelu") Refuse(key);
  return Activation::kGelu;
}

ConfigJson ConfigJson::Object(const std::string& key) const {
  if (Has(key) && !Raw(key).is_object()) Refuse(key, "is not an object");
  return {Raw(key), status_, absl::StrCat(prefix_, key, ".")};
}

}  // namespace erode
