#include "worker/chat/chat.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "common/data_roots.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/chat/jinja.h"
#include "worker/tokenizer/document.h"

namespace erode {
namespace {

using Json = nlohmann::json;
using tokenizer::Member;

struct KnownFormat {
  v1::Chat::Format format;
  // What tells it from the others.
  std::string_view mark;
  std::string_view end_of_turn;
  // For a model with no template of this format.
  std::string_view plain_template;
};

constexpr std::array<KnownFormat, 3> kFormats = {{
    {v1::Chat::FORMAT_CHATML, "<|im_start|>user", "<|im_end|>",
     R"({% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\n' ~ m.content ~ '<|im_end|>\n' }})"
     R"({% endfor %}{{ '<|im_start|>assistant\n' }})"},
    {v1::Chat::FORMAT_LLAMA3, "<|start_header_id|>user", "<|eot_id|>",
     R"({{ bos_token | default('') }}{% for m in messages %}<|start_header_id|>{{ m.role }})"
     R"({{ '<|end_header_id|>\n\n' ~ m.content | trim }}<|eot_id|>{% endfor %})"
     R"({{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }})"},
    {v1::Chat::FORMAT_LLAMA2, "[INST]", "</s>",
     R"({% set system = '<<SYS>>\n' ~ messages[0].content ~ '\n<</SYS>>\n\n' if messages[1] )"
     R"(else '' %}{{ bos_token | default('') }})"
     R"([INST] {{ (system ~ messages[-1].content) | trim }} [/INST])"},
}};

constexpr std::string_view kAskForFormat =
    "; name the format in the spec, as `chat: {format: F}` with F one of llama2, llama3, chatml "
    "and none";

// Null if there is no such file.
absl::StatusOr<Json> ReadJson(const std::filesystem::path& path) {
  if (!MayExist(path)) return Json();
  ERODE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return BadInput(path.string(), " is not a JSON object");
  return json;
}

// Empty if the model has none.
absl::StatusOr<std::string> ReadTemplate(const std::filesystem::path& folder, const Json& config) {
  if (const auto path = folder / "chat_template.jinja"; MayExist(path)) {
    return ReadFile(path);
  }
  const Json& given = Member(config, "chat_template");
  if (given.is_null()) return "";
  if (given.is_string()) return given.get<std::string>();
  for (const Json& named : given) {
    const Json& source = Member(named, "template");
    if (Member(named, "name") == "default" && source.is_string()) return source.get<std::string>();
  }
  return BadInput("tokenizer_config.json has no default template");
}

// Each is a text, or an object with its `content`.
void AddSpecialTokens(const Json& config, std::map<std::string, std::string>& tokens) {
  for (const auto& [name, token] : config.items()) {
    const Json& text = token.is_string() ? token : Member(token, "content");
    if (name.ends_with("_token") && text.is_string()) tokens[name] = text;
  }
}

// The class LlamaTokenizer sets aside what tokenizer.json says about marking the starts of words.
// Unless `legacy` is set, it puts no mark after a special token.
absl::StatusOr<Tokenizer> AsTransformersLoads(const Tokenizer& tokenizer,
                                              const std::filesystem::path& folder,
                                              const Json& config) {
  const Json& name = Member(config, "tokenizer_class");
  if (name != "LlamaTokenizer" && name != "LlamaTokenizerFast") return tokenizer;
  ERODE_ASSIGN_OR_RETURN(Json file, ReadJson(folder / "tokenizer.json"));
  if (Member(Member(file, "model"), "byte_fallback") != true) return tokenizer;
  std::string_view scheme = Member(config, "legacy") == true ? "always" : "first";
  if (Member(config, "add_prefix_space") == false) scheme = "never";
  file["normalizer"] = nullptr;
  file["pre_tokenizer"] = {
      {"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", false}};
  return Tokenizer::Parse(file.dump());
}

}  // namespace

absl::StatusOr<ChatFormat> ChatFormat::Choose(const v1::Chat& spec,
                                              const std::filesystem::path& folder,
                                              const Tokenizer& tokenizer) {
  ChatFormat chat(tokenizer);
  if (spec.has_system()) chat.system_ = spec.system();
  if (spec.format() == v1::Chat::FORMAT_NONE) {
    if (spec.has_system()) return BadInput("the format none has no place for `system`");
    return chat;
  }
  ERODE_ASSIGN_OR_RETURN(const Json config, ReadJson(folder / "tokenizer_config.json"));
  AddSpecialTokens(config, chat.special_tokens_);
  // transformers reads this older file only when the configuration does not list its tokens.
  if (!config.contains("added_tokens_decoder")) {
    ERODE_ASSIGN_OR_RETURN(const Json older, ReadJson(folder / "special_tokens_map.json"));
    AddSpecialTokens(older, chat.special_tokens_);
  }

  const absl::StatusOr<std::string> source = ReadTemplate(folder, config);
  const absl::Status adopted = source.ok() ? chat.Adopt(*source, spec.format()) : source.status();
  chat.own_template_ = adopted.ok();
  if (adopted.ok()) {
    ERODE_ASSIGN_OR_RETURN(chat.tokenizer_, AsTransformersLoads(tokenizer, folder, config));
    return chat;
  }
  const auto* named = std::ranges::find(kFormats, spec.format(), &KnownFormat::format);
  if (named != kFormats.end()) {
    ERODE_RETURN_IF_ERROR(chat.Adopt(named->plain_template, named->format));
    return chat;
  }
  if (!source.ok() || !source->empty()) {
    return BadInput("the model's chat template is not supported: ", adopted.message(),
                    kAskForFormat);
  }
  if (spec.has_system()) {
    return BadInput("the model has no chat template to put `system` in", kAskForFormat);
  }
  chat.tags_.clear();
  return chat;
}

absl::Status ChatFormat::Adopt(std::string_view source, v1::Chat::Format wanted) {
  ERODE_ASSIGN_OR_RETURN(tags_, jinja::SplitIntoTags(source));
  constexpr std::string_view kProbe = "Which format is this?";
  ERODE_ASSIGN_OR_RETURN(const std::string text, Render(kProbe));
  if (!absl::StrContains(text, kProbe)) return BadInput("it leaves out the prompt");
  for (const KnownFormat& known : kFormats) {
    if (wanted != v1::Chat::FORMAT_UNSPECIFIED && wanted != known.format) continue;
    if (!absl::StrContains(text, known.mark)) continue;
    end_of_turn_ = known.end_of_turn;
    return absl::OkStatus();
  }
  return BadInput("its format is unknown");
}

absl::StatusOr<std::string> ChatFormat::Render(std::string_view prompt) const {
  Json variables = special_tokens_;
  if (system_) variables["messages"].push_back({{"role", "system"}, {"content", *system_}});
  variables["messages"].push_back({{"role", "user"}, {"content", prompt}});
  variables["add_generation_prompt"] = true;
  variables["tools"] = variables["documents"] = nullptr;
  return jinja::Render(tags_, variables);
}

absl::StatusOr<std::vector<int32_t>> ChatFormat::Encode(std::string_view prompt) const {
  std::string text(prompt);
  if (is_chat()) {
    ERODE_ASSIGN_OR_RETURN(text, At("the model's chat template is not supported", Render(prompt)));
  }
  ERODE_ASSIGN_OR_RETURN(std::vector<int32_t> ids, tokenizer_.Encode(text));
  const absl::Span<const int32_t> start = tokenizer_.prefix();
  if (!own_template_ && absl::MakeConstSpan(ids).subspan(0, start.size()) != start) {
    ids.insert(ids.begin(), start.begin(), start.end());
  }
  return ids;
}

absl::StatusOr<std::vector<int32_t>> ReadEndTokens(const std::filesystem::path& folder) {
  std::vector<int32_t> ids;
  for (const char* name : {"generation_config.json", "config.json"}) {
    ERODE_ASSIGN_OR_RETURN(const Json config, ReadJson(folder / name));
    // One number is walked as a list of one, and null as an empty list.
    for (const Json& id : Member(config, "eos_token_id")) {
      if (!id.is_number_integer()) {
        return BadInput(name, ": eos_token_id ", Quoted(id.dump()), " is not a token's number");
      }
      ids.push_back(id.get<int32_t>());
    }
    if (!ids.empty()) break;
  }
  return ids;
}

}  // namespace erode
