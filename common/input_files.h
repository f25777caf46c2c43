// The files that a spec's input stands for, whether a client uploads them or a worker reads them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

inline constexpr size_t kMaxInputBytes = 256 << 20;
inline constexpr size_t kMaxFolderFiles = 100'000;

struct InputListing {
  struct File {
    // Within the folder, as printable text.
    std::string name;
    std::filesystem::path path;
  };

  bool folder = false;
  std::vector<File> files;
};

// The file at `path`, or those in that folder and below it, in order, without hidden ones and what
// Windows leaves behind. It obeys a Confinement. What is wrong with them is InvalidArgument.
absl::StatusOr<InputListing> ListInput(const std::filesystem::path& path);

}  // namespace erode
