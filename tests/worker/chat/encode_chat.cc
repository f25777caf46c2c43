// Usage: encode_chat MODEL_FOLDER
// Each line of input is {"prompt": …, "system": …, "format": …}, of which the last two are
// optional. Prints a list of ids for each, or the error as a JSON string.

#include <iostream>
#include <string>

#include <nlohmann/json.hpp>

#include "common/files.h"
#include "common/status.h"
#include "worker/chat/chat.h"

namespace erode {
namespace {

absl::StatusOr<std::vector<int32_t>> Encode(const nlohmann::json& request,
                                            const std::filesystem::path& folder,
                                            const Tokenizer& tokenizer) {
  v1::Chat spec;
  if (request.contains("system")) spec.set_system(request["system"].get<std::string>());
  v1::Chat::Format format{};
  if (!v1::Chat::Format_Parse("FORMAT_" + request.value("format", "UNSPECIFIED"), &format)) {
    return BadInput("no such format");
  }
  spec.set_format(format);
  ERODE_ASSIGN_OR_RETURN(const ChatFormat chat, ChatFormat::Choose(spec, folder, tokenizer));
  return chat.Encode(request.at("prompt").get<std::string>());
}

absl::Status EncodeLines(const std::filesystem::path& folder) {
  ERODE_ASSIGN_OR_RETURN(const std::string json, ReadFile(folder / "tokenizer.json"));
  ERODE_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Parse(json));
  for (std::string line; std::getline(std::cin, line);) {
    const auto ids = Encode(nlohmann::json::parse(line), folder, tokenizer);
    std::cout << (ids.ok() ? nlohmann::json(*ids) : nlohmann::json(ids.status().message())) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) {
  const absl::Status status = erode::Catching(absl::StatusCode::kInvalidArgument, [&] {
    return argc == 2 ? erode::EncodeLines(argv[1])
                     : erode::BadInput("usage: encode_chat MODEL_FOLDER");
  });
  if (status.ok()) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
