#include "worker/tokenizer/normalizer.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "common/status.h"
#include "worker/tokenizer/document.h"
#include "worker/tokenizer/regex.h"
#include "worker/tokenizer/unicode.h"

namespace erode::tokenizer {
namespace {

using Step = Normalizer::Step;

Step ToForm(NormalForm form) {
  return [form](std::string_view text) { return Normalize(text, form); };
}

absl::StatusOr<Step> ParsePrepend(const nlohmann::json& step) {
  ERODE_ASSIGN_OR_RETURN(const std::string_view prepend, Text(step, "prepend"));
  return [prepend = std::string(prepend)](std::string_view text) {
    return text.empty() ? std::string() : absl::StrCat(prepend, text);
  };
}

absl::StatusOr<Step> ParseReplace(const nlohmann::json& step) {
  ERODE_ASSIGN_OR_RETURN(const Regex regex, Regex::Parse(step));
  ERODE_ASSIGN_OR_RETURN(const std::string_view content, Text(step, "content"));
  return [regex,
          content = std::string(content)](std::string_view text) -> absl::StatusOr<std::string> {
    std::string result;
    ERODE_RETURN_IF_ERROR(regex.Partition(text, [&](size_t begin, size_t end, bool matched) {
      result += matched ? content : text.substr(begin, end - begin);
      return absl::OkStatus();
    }));
    return result;
  };
}

absl::StatusOr<Step> ParseStep(const nlohmann::json& step) {
  const nlohmann::json& type = Member(step, "type");
  if (type == "NFC") return ToForm({.composed = true, .compatibility = false});
  if (type == "NFD") return ToForm({.composed = false, .compatibility = false});
  if (type == "NFKC") return ToForm({.composed = true, .compatibility = true});
  if (type == "NFKD") return ToForm({.composed = false, .compatibility = true});
  if (type == "Prepend") return At("Prepend", ParsePrepend(step));
  if (type == "Replace") return At("Replace", ParseReplace(step));
  return Unsupported("type", type);
}

}  // namespace

absl::StatusOr<Normalizer> Normalizer::Parse(const nlohmann::json& stage) {
  ERODE_ASSIGN_OR_RETURN(const auto steps, Steps(stage, "normalizers"));
  Normalizer normalizer;
  for (const nlohmann::json* step : steps) {
    ERODE_ASSIGN_OR_RETURN(normalizer.steps_.emplace_back(), ParseStep(*step));
  }
  return normalizer;
}

absl::StatusOr<std::string> Normalizer::Apply(std::string_view text) const {
  std::string result(text);
  for (const Step& step : steps_) {
    ERODE_ASSIGN_OR_RETURN(result, step(result));
  }
  return result;
}

}  // namespace erode::tokenizer
