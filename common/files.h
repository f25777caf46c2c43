// Files, with errors that name the path.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <absl/status/statusor.h>

namespace erode {

// Owns a file descriptor.
class Descriptor {
 public:
  // Opens `path` with O_CLOEXEC added to `flags`. A new file gets mode 0666 less the umask.
  static absl::StatusOr<Descriptor> Open(const std::filesystem::path& path, int flags);

  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A file that appears at its path whole, on Commit, or not at all.
class AtomicFile {
 public:
  static absl::StatusOr<AtomicFile> Create(const std::filesystem::path& path);

  AtomicFile(AtomicFile&& other) noexcept = default;
  ~AtomicFile();

  absl::Status Append(std::string_view bytes);
  absl::Status Commit();

 private:
  AtomicFile(std::filesystem::path path, std::filesystem::path partial, Descriptor file)
      : path_(std::move(path)), partial_(std::move(partial)), file_(std::move(file)) {}

  std::filesystem::path path_;
  std::filesystem::path partial_;
  Descriptor file_;
};

// Stops with an error once it has read more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     size_t max_bytes = std::string::npos);

// Replaces `path` atomically.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view content);

// Creates `path` and its parents, where they are missing.
absl::Status CreateFolder(const std::filesystem::path& path);

// Waits for an flock(2) of the given kind on `path`, which lasts as long as the descriptor.
// With LOCK_NB in `kind`, fails with kUnavailable instead of waiting.
absl::StatusOr<Descriptor> LockFile(const std::filesystem::path& path, int kind);

// The value of an environment variable, or nullopt if it is unset or empty.
std::optional<std::string> Environment(const char* name);

// $XDG_CACHE_HOME, or ~/.cache.
std::filesystem::path UserCacheFolder();

std::string HostName();

}  // namespace erode
