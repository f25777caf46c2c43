#include "worker/data/hub/settings.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "common/files.h"

namespace erode::hub {
namespace {

std::optional<std::string> FirstSet(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (std::optional<std::string> value = Environment(variable)) return value;
  }
  return std::nullopt;
}

// Container and service files set variables without a shell, so "~" can arrive unexpanded.
std::filesystem::path PathOr(std::initializer_list<const char*> variables,
                             const std::filesystem::path& otherwise) {
  std::string path = FirstSet(variables).value_or(otherwise);
  if (path.starts_with("~/")) path.replace(0, 1, Environment("HOME").value_or("."));
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

absl::Duration SecondsOr(const char* variable, absl::Duration otherwise) {
  int64_t seconds = 0;
  if (!absl::SimpleAtoi(Environment(variable).value_or(""), &seconds) || seconds <= 0) {
    return otherwise;
  }
  return std::min(absl::Seconds(seconds), absl::Hours(24));  // libcurl's range is limited.
}

std::string Token(const std::filesystem::path& home) {
  if (std::optional<std::string> token = Environment("HF_TOKEN")) return *token;
  return ReadFile(PathOr({"HF_TOKEN_PATH"}, home / "token")).value_or("");
}

}  // namespace

Settings SettingsFromEnvironment() {
  const std::filesystem::path home = PathOr({"HF_HOME"}, UserCacheFolder() / "huggingface");
  std::string endpoint = Environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string offline =
      absl::AsciiStrToLower(FirstSet({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or(""));
  return {
      .cache = PathOr({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
      .endpoint = endpoint,
      .token = std::string(absl::StripAsciiWhitespace(Token(home))),
      .ca_bundle = FirstSet({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}).value_or(""),
      .offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true",
      .answer_timeout = SecondsOr("HF_HUB_ETAG_TIMEOUT", absl::Seconds(10)),
      .stall_timeout = SecondsOr("HF_HUB_DOWNLOAD_TIMEOUT", absl::Seconds(30)),
  };
}

}  // namespace erode::hub
