#pragma once

#include <filesystem>
#include <string>

#include <absl/status/statusor.h>

namespace erode {

// A file's device, inode, size, mtime and ctime, as text. It changes whenever the content does.
absl::StatusOr<std::string> FileStamp(const std::filesystem::path& path);

// The SHA-256 of a file, remembered by its stamp in the user's cache folder.
absl::StatusOr<std::string> FileFingerprint(const std::filesystem::path& path);

}  // namespace erode
