// Usage: tokenize TOKENIZER_JSON
// Prints {"prefix": […], "size": N}, then a list of ids for each line of input, a JSON string.

#include <iostream>
#include <string>

#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "common/status.h"
#include "worker/tokenizer/tokenizer.h"

namespace erode {
namespace {

absl::Status Tokenize(const char* path) {
  ERODE_ASSIGN_OR_RETURN(const std::string json, ReadFile(path));
  ERODE_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Parse(json));
  std::cout << R"({"prefix": [)" << absl::StrJoin(tokenizer.prefix(), ",") << R"(], "size": )"
            << tokenizer.size() << "}\n";
  for (std::string line; std::getline(std::cin, line);) {
    const auto text = nlohmann::json::parse(line).get<std::string>();
    ERODE_ASSIGN_OR_RETURN(const auto ids, tokenizer.Encode(text));
    std::cout << '[' << absl::StrJoin(ids, ",") << "]\n";
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace erode

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  const absl::Status status = erode::Catching(absl::StatusCode::kInvalidArgument, [&] {
    return argc == 2 ? erode::Tokenize(argv[1]) : erode::BadInput("usage: tokenize TOKENIZER_JSON");
  });
  if (status.ok()) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
