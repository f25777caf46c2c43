#include "common/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "common/data_roots.h"
#include "common/status.h"

namespace erode {
namespace {

absl::Status FileError(const std::filesystem::path& path, int error = errno) {
  return {absl::ErrnoToStatusCode(error), absl::StrCat(path.string(), ": ", std::strerror(error))};
}

}  // namespace

absl::StatusOr<Descriptor> Descriptor::Open(const std::filesystem::path& path, int flags) {
  if (const DataRoots* roots = Confinement::Current()) return roots->Open(path, flags);
  const int number = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number < 0) return FileError(path);
  return Descriptor(number);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const std::filesystem::path& path) {
  std::filesystem::path partial =
      absl::StrCat(path.string(), ".", HostName(), ".", syscall(SYS_gettid), ".incomplete");
  ERODE_ASSIGN_OR_RETURN(Descriptor file, Descriptor::Open(partial, O_WRONLY | O_CREAT | O_TRUNC));
  return AtomicFile(path, std::move(partial), std::move(file));
}

AtomicFile::~AtomicFile() {
  if (file_.number() >= 0) unlink(partial_.c_str());
}

absl::Status AtomicFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file_.number(), bytes.data(), bytes.size()));
    if (written < 0) return FileError(path_);
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (fdatasync(file_.number()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) {
    return FileError(path_);
  }
  file_ = Descriptor();
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t max_bytes) {
  ERODE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::Open(path, O_RDONLY));
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.number(), buffer.data(), buffer.size()));
    if (size < 0) return FileError(path);
    if (size == 0) return content;
    content.append(buffer.data(), size);
    if (content.size() > max_bytes)
      return BadInput(path.string(), ": is larger than ", max_bytes, " bytes");
  }
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view content) {
  ERODE_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  ERODE_RETURN_IF_ERROR(file.Append(content));
  return file.Commit();
}

absl::Status CreateFolder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? FileError(path, error.value()) : absl::OkStatus();
}

absl::StatusOr<Descriptor> LockFile(const std::filesystem::path& path, int kind) {
  ERODE_ASSIGN_OR_RETURN(Descriptor file, Descriptor::Open(path, O_RDWR | O_CREAT));
  if (TEMP_FAILURE_RETRY(flock(file.number(), kind)) != 0) return FileError(path);
  return file;
}

std::optional<std::string> Environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::filesystem::path UserCacheFolder() {
  return Environment("XDG_CACHE_HOME").value_or(Environment("HOME").value_or(".") + "/.cache");
}

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace erode
