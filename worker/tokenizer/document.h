// The JSON of a tokenizer.json. Errors are InvalidArgument and name the field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

namespace erode::tokenizer {

// Ids index arrays, so a file must not be able to ask for a huge one.
inline constexpr int32_t kIdLimit = 1 << 24;

// model.vocab and model.merges, which make up nearly all of a file.
struct Tables {
  struct Merge {
    std::string joined;
    size_t left_size;
  };

  absl::flat_hash_map<std::string, int32_t> vocab;
  std::vector<Merge> merges;
};

// Parses `json` into `root`, except for the content of the tables, which would take twice as long
// to read as a tree. They are left empty in `root`.
absl::StatusOr<Tables> ReadDocument(std::string_view json, nlohmann::json& root);

// Null if `node` is not an object or lacks `key`.
const nlohmann::json& Member(const nlohmann::json& node, std::string_view key);

// The result points into `node`.
absl::StatusOr<std::string_view> Text(const nlohmann::json& node, std::string_view key);

// Without `if_absent`, the member is required.
absl::StatusOr<bool> Flag(const nlohmann::json& node, std::string_view key,
                          std::optional<bool> if_absent = std::nullopt);

// The steps of a stage, in order: none for null, and for a Sequence those in its member `list_key`.
absl::StatusOr<std::vector<const nlohmann::json*>> Steps(const nlohmann::json& stage,
                                                         std::string_view list_key);

absl::Status Unsupported(std::string_view key, const nlohmann::json& value);

}  // namespace erode::tokenizer
