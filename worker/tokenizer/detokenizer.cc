#include "worker/tokenizer/detokenizer.h"

#include <utility>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/byte_alphabet.h"
#include "worker/tokenizer/document.h"

namespace erode::tokenizer {
namespace {

using Step = Detokenizer::Step;

// A token with a character outside the alphabet, as an added one may have, stands for itself.
Step ByteLevel() {
  absl::flat_hash_map<std::string, char> bytes;
  for (int byte = 0; const std::string& character : ByteAlphabet()) {
    bytes[character] = static_cast<char>(byte++);
  }
  return [bytes = std::move(bytes)](std::string token, bool /*opens_text*/) {
    std::string spelled;
    for (size_t offset = 0; offset < token.size();) {
      const auto found = bytes.find(CharacterAt(token, offset));
      if (found == bytes.end()) return token;
      spelled += found->second;
      offset += found->first.size();
    }
    return spelled;
  };
}

std::string FallBackToByte(std::string token, bool /*opens_text*/) {
  std::string byte;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       absl::HexStringToBytes(token.substr(3, 2), &byte);
  return is_byte ? std::move(byte) : std::move(token);
}

absl::StatusOr<Step> ParseReplace(const nlohmann::json& step) {
  const nlohmann::json& pattern = Member(step, "pattern");
  const absl::StatusOr<std::string_view> from = Text(pattern, "String");
  if (!from.ok() || from->empty()) return Unsupported("pattern", pattern);
  ERODE_ASSIGN_OR_RETURN(const std::string_view to, Text(step, "content"));
  if (to.empty()) return Unsupported("content", to);
  return [from = std::string(*from), to = std::string(to)](const std::string& token, bool) {
    return absl::StrReplaceAll(token, {{from, to}});
  };
}

// As in `tokenizers`, the first token loses all its marks, and not just a leading one.
absl::StatusOr<Step> ParseMetaspace(const nlohmann::json& step) {
  ERODE_ASSIGN_OR_RETURN(const std::string_view mark, Text(step, "replacement"));
  ERODE_ASSIGN_OR_RETURN(const bool add_prefix_space, Flag(step, "add_prefix_space", true));
  const bool prepended = add_prefix_space && Member(step, "prepend_scheme") != "never";
  return [mark = std::string(mark), prepended](const std::string& token, bool opens_text) {
    return absl::StrReplaceAll(token, {{mark, opens_text && prepended ? "" : " "}});
  };
}

absl::StatusOr<Step> ParseStrip(const nlohmann::json& step, bool fused) {
  if (!fused) return BadInput("it is supported only after Fuse");
  if (const auto& start = Member(step, "start"); start != 1) return Unsupported("start", start);
  if (const auto& stop = Member(step, "stop"); stop != 0) return Unsupported("stop", stop);
  ERODE_ASSIGN_OR_RETURN(const std::string_view content, Text(step, "content"));
  if (content.size() != 1) return Unsupported("content", content);
  return [content = content.front()](std::string token, bool opens_text) {
    if (opens_text && token.starts_with(content)) token.erase(0, 1);
    return token;
  };
}

}  // namespace

absl::StatusOr<Detokenizer> Detokenizer::Parse(const nlohmann::json& stage) {
  Detokenizer detokenizer;
  std::vector<Step>& steps = detokenizer.steps_;
  if (stage.is_null()) {
    steps.emplace_back(
        [](const std::string& token, bool opens_text) { return opens_text ? token : " " + token; });
  }
  ERODE_ASSIGN_OR_RETURN(const auto listed, Steps(stage, "decoders"));
  // Once tokens have been joined, a step could match across two of them.
  bool joined = false;
  bool fused = false;
  for (const nlohmann::json* step : listed) {
    ERODE_ASSIGN_OR_RETURN(const std::string_view type, Text(*step, "type"));
    if (type == "Strip") {
      if (step != listed.back()) return BadInput("Strip is supported only as the last step");
      ERODE_ASSIGN_OR_RETURN(steps.emplace_back(), At(type, ParseStrip(*step, fused)));
    } else if (type == "Fuse") {
      fused = true;
    } else if (joined) {
      return BadInput(type, " is not supported after a step that joins tokens");
    } else if (type == "ByteLevel") {
      steps.push_back(ByteLevel());
      fused = true;
    } else if (type == "ByteFallback") {
      steps.emplace_back(FallBackToByte);
    } else if (type == "Metaspace") {
      ERODE_ASSIGN_OR_RETURN(steps.emplace_back(), At(type, ParseMetaspace(*step)));
    } else if (type == "Replace") {
      ERODE_ASSIGN_OR_RETURN(steps.emplace_back(), At(type, ParseReplace(*step)));
    } else {
      return Unsupported("type", type);
    }
    joined = joined || fused || type == "ByteFallback";
  }
  return detokenizer;
}

std::string Detokenizer::Spell(std::string token, bool opens_text) const {
  for (const Step& step : steps_) token = step(std::move(token), opens_text);
  return token;
}

}  // namespace erode::tokenizer
