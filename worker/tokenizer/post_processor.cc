#include "worker/tokenizer/post_processor.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/document.h"

namespace erode::tokenizer {
namespace {

bool IsSequence(const nlohmann::json& item) { return item.contains("Sequence"); }

absl::StatusOr<std::vector<int32_t>> ParseTemplate(const nlohmann::json& step, int32_t size) {
  const nlohmann::json& single = Member(step, "single");
  if (!single.is_array() || std::count_if(single.begin(), single.end(), IsSequence) != 1) {
    return BadInput("single must be a list that holds the sequence once");
  }
  std::vector<int32_t> prefix;
  for (const nlohmann::json& item : single) {
    if (IsSequence(item)) break;
    ERODE_ASSIGN_OR_RETURN(const std::string_view name,
                           At("SpecialToken", Text(Member(item, "SpecialToken"), "id")));
    const nlohmann::json& ids = Member(Member(Member(step, "special_tokens"), name), "ids");
    if (!ids.is_array()) return BadInput("special_tokens has no ids for \"", name, "\"");
    for (const nlohmann::json& id : ids) {
      if (!id.is_number_unsigned() || id >= size) {
        return BadInput("\"", name, "\" has id ", id.dump(), ", but ids are 0-", size - 1);
      }
      prefix.push_back(id.get<int32_t>());
    }
  }
  return prefix;
}

}  // namespace

absl::StatusOr<std::vector<int32_t>> ParsePrefix(const nlohmann::json& stage, int32_t size) {
  ERODE_ASSIGN_OR_RETURN(const auto steps, Steps(stage, "processors"));
  const nlohmann::json* found = nullptr;
  for (const nlohmann::json* step : steps) {
    const nlohmann::json& type = Member(*step, "type");
    // It only trims offsets.
    if (type == "ByteLevel") continue;
    if (type != "TemplateProcessing") return Unsupported("type", type);
    if (found != nullptr) return BadInput("a second TemplateProcessing is not supported");
    found = step;
  }
  if (found == nullptr) return std::vector<int32_t>();
  return At("TemplateProcessing", ParseTemplate(*found, size));
}

}  // namespace erode::tokenizer
