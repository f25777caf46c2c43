#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include <absl/status/statusor.h>

#include "common/files.h"

namespace erode {

inline constexpr mode_t kSecretMode = 0600;
inline constexpr mode_t kPublicMode = 0644;

// A file that did not exist before. It is removed with this object, unless it is kept.
class NewFile {
 public:
  // The file has `mode`, less the umask, from the start. Fails if anything is at `path`.
  static absl::StatusOr<NewFile> Create(const std::filesystem::path& path, mode_t mode);

  NewFile(NewFile&& other) noexcept = default;
  ~NewFile();

  // Writes a short text, durably.
  absl::Status Write(std::string_view content);
  void Keep() { file_ = Descriptor(); }

 private:
  NewFile(std::filesystem::path path, Descriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace erode
