#include "worker/models/decoder_config.h"

#include <array>

#include <absl/strings/str_join.h>

#include "common/status.h"
#include "worker/models/config_json.h"

namespace erode {
namespace {

struct Family {
  std::string_view model_type;
  // The class in transformers that predicts the next token.
  std::string_view architecture;
  DecoderConfig (*read)(const ConfigJson&);
};

constexpr std::array kFamilies = {
    Family{"gpt2", "GPT2LMHeadModel", ReadGpt2},
    Family{"llama", "LlamaForCausalLM", ReadLlama},
    Family{"qwen2", "Qwen2ForCausalLM", ReadQwen2},
};

}  // namespace

absl::StatusOr<DecoderConfig> ReadDecoderConfig(std::string_view json) {
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return BadInput("is not a JSON object");
  if (object.contains("pretrained_cfg")) {
    return BadInput("is that of an image model, which needs `train: {images: FOLDER}`; add ",
                    "`epochs: 0` there to study it as it is");
  }
  absl::Status status;
  const ConfigJson settings(object, status);
  const auto* family =
      std::ranges::find(kFamilies, settings.Text("model_type", ""), &Family::model_type);
  if (family == kFamilies.end()) {
    const auto name = [](std::string* out, const Family& known) { out->append(known.model_type); };
    settings.Refuse("model_type",
                    "is not supported; erode runs " + absl::StrJoin(kFamilies, ", ", name));
    return status;
  }
  settings.Only("architectures", nlohmann::json::array({family->architecture}));
  settings.Only("auto_map", nlohmann::json::object());
  settings.Only("quantization_config", nullptr);
  settings.Only("pruned_heads", nlohmann::json::object());
  settings.Only("add_cross_attention", false);
  settings.Only("is_causal", true);
  settings.Only("sliding_window",
                settings.Has("use_sliding_window") ? settings.Raw("sliding_window") : nullptr);
  settings.Only("use_sliding_window", false);
  for (const auto& type : settings.Raw("layer_types")) {
    if (type != "full_attention") settings.Refuse("layer_types");
  }
  DecoderConfig config = family->read(settings);
  ERODE_RETURN_IF_ERROR(status);
  return config;
}

}  // namespace erode
