// How a model is spoken to, and how it marks the end of what it says.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/spec.pb.h"
#include "worker/chat/jinja_source.h"
#include "worker/tokenizer/tokenizer.h"

namespace erode {

// Turns a prompt into the tokens of one turn of a user, to be answered.
class ChatFormat {
 public:
  // Uses the template in the model's folder if it is of the format that `spec` names, or of any
  // known one if `spec` names none. Otherwise a named format has its plain form, and a template of
  // no known format is InvalidArgument.
  static absl::StatusOr<ChatFormat> Choose(const v1::Chat& spec,
                                           const std::filesystem::path& folder,
                                           const Tokenizer& tokenizer);

  // With the model's own template, it equals transformers' apply_chat_template, with
  // add_generation_prompt.
  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view prompt) const;

  // False if prompts are given as they are, to be continued.
  bool is_chat() const { return !tags_.empty(); }

  // The text that ends the model's turn, or none.
  std::string_view end_of_turn() const { return end_of_turn_; }

 private:
  explicit ChatFormat(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  // Takes the template if it is of the format `wanted`, or of any if that is unspecified.
  absl::Status Adopt(std::string_view source, v1::Chat::Format wanted);
  absl::StatusOr<std::string> Render(std::string_view prompt) const;

  Tokenizer tokenizer_;
  std::vector<jinja::Tag> tags_;
  // Such as bos_token.
  std::map<std::string, std::string> special_tokens_;
  std::optional<std::string> system_;
  std::string_view end_of_turn_;
  // The model's own template decides on the start tokens by itself.
  bool own_template_ = false;
};

// The eos_token_id of generation_config.json, or else of config.json.
absl::StatusOr<std::vector<int32_t>> ReadEndTokens(const std::filesystem::path& folder);

}  // namespace erode
