#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include <absl/status/statusor.h>

namespace erode {

// A file's bytes, mapped read-only for as long as a copy of `mapping` lives.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<const void> mapping;
};

// Errors name the path. What is not a regular file is InvalidArgument.
absl::StatusOr<MappedFile> MapFile(const std::filesystem::path& path);

}  // namespace erode
