// The frequencies of rotary position embeddings, and the ways to stretch them over longer contexts.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "worker/models/config_json.h"

namespace erode {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Slows `frequency` by `factor`, for the share of it that `slowed` gives once clamped to [0, 1].
float Slow(float frequency, double factor, double slowed) {
  return static_cast<float>(
      std::lerp(double{frequency}, frequency / factor, std::clamp(slowed, 0.0, 1.0)));
}

// Dimensions that turn few times in the original context are slowed; fast ones are kept.
void StretchLikeLlama3(const ConfigJson& rope, int original_context, DecoderConfig& config) {
  const double factor = rope.Positive("factor");
  const double low = rope.Positive("low_freq_factor");
  const double high = rope.Positive("high_freq_factor");
  if (high <= low) rope.Refuse("high_freq_factor", "is not above low_freq_factor");
  for (float& frequency : config.rope_frequencies) {
    const double turns = original_context * static_cast<double>(frequency) / kTurn;
    frequency = Slow(frequency, factor, (high - turns) / (high - low));
  }
}

// The same idea, with a ramp over the dimension's index and a gain on queries and keys.
void StretchLikeYarn(const ConfigJson& rope, int original_context, double base,
                     DecoderConfig& config) {
  rope.Only("mscale", nullptr);
  rope.Only("mscale_all_dim", nullptr);
  rope.Only("truncate", true);
  const double factor = rope.Positive("factor");
  const auto index_with = [&](double turns) {
    return config.head_size * std::log(original_context / (turns * kTurn)) / (2 * std::log(base));
  };
  const double first = std::max(std::floor(index_with(rope.Positive("beta_fast", 32))), 0.0);
  const double last =
      std::min(std::ceil(index_with(rope.Positive("beta_slow", 1))), config.head_size - 1.0);
  for (int index = 0; float& frequency : config.rope_frequencies) {
    frequency = Slow(frequency, factor, (index++ - first) / (last == first ? 1e-3 : last - first));
  }
  config.rope_gain = static_cast<float>(
      rope.Positive("attention_factor", 1 + (0.1 * std::log(std::max(factor, 1.0)))));
}

}  // namespace

void ReadRope(const ConfigJson& json, DecoderConfig& config) {
  const ConfigJson rope =
      json.Object(json.Has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  if (json.Has("rope_scaling")) json.Only("rope_parameters", json.Raw("rope_scaling"));
  json.Only("partial_rotary_factor", 1);
  rope.Only("partial_rotary_factor", 1);
  json.Only("rope_interleaved", false);
  if (config.head_size == 0 || config.head_size % 2 != 0) {
    json.Refuse(json.Has("head_dim") ? "head_dim" : "hidden_size", "gives heads of an odd size");
  }

  // In floats, as the models were trained.
  const double base = rope.Positive("rope_theta", json.Positive("rope_theta", 10000));
  for (int i = 0; i < config.head_size; i += 2) {
    const float exponent = static_cast<float>(i) / static_cast<float>(config.head_size);
    config.rope_frequencies.push_back(1 / std::pow(static_cast<float>(base), exponent));
  }

  const std::string type_key = rope.Has("rope_type") ? "rope_type" : "type";
  const std::string type = rope.Text(type_key, "default");
  const int original_context =
      json.Size("original_max_position_embeddings",
                rope.Size("original_max_position_embeddings", config.context));
  if (type == "linear") {
    const double factor = rope.Positive("factor");
    for (float& frequency : config.rope_frequencies) frequency = Slow(frequency, factor, 1);
  } else if (type == "llama3") {
    StretchLikeLlama3(rope, original_context, config);
  } else if (type == "yarn") {
    StretchLikeYarn(rope, original_context, base, config);
  } else if (type != "default") {
    rope.Refuse(type_key);
  }
}

}  // namespace erode
