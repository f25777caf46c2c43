// Usage: tokenize TOKENIZER_JSON
// Prints {"prefix": […], "size": N}, then a line for each line of input: the ids of a JSON string,
// or the bytes of a list of ids, in hexadecimal.

#include <iostream>
#include <string>

#include <absl/strings/escaping.h>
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
  const absl::StatusOr<Spellings> spellings = tokenizer.Spell();
  for (std::string line; std::getline(std::cin, line);) {
    if (line.starts_with('[')) {
      ERODE_RETURN_IF_ERROR(spellings.status());
      const auto ids = nlohmann::json::parse(line).get<std::vector<int32_t>>();
      std::cout << '"' << absl::BytesToHexString(spellings->Decode(ids)) << "\"\n";
      continue;
    }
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
