#include "client/admin/new_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "common/status.h"

namespace erode {

absl::StatusOr<NewFile> NewFile::Create(const std::filesystem::path& path, mode_t mode) {
  const int number = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (number >= 0) return NewFile(path, Descriptor(number));
  const int error = errno;
  if (error == EEXIST) return BadInput(path.string(), " exists, and is never overwritten");
  return BadInput(path.string(), ": ", std::strerror(error));
}

NewFile::~NewFile() {
  if (file_.number() >= 0) unlink(path_.c_str());
}

absl::Status NewFile::Write(std::string_view content) {
  // A short write sets no error of its own.
  errno = ENOSPC;
  if (write(file_.number(), content.data(), content.size()) != std::ssize(content) ||
      fsync(file_.number()) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, path_.string());
  }
  return absl::OkStatus();
}

}  // namespace erode
