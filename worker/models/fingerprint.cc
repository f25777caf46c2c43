#include "worker/models/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <vector>

#include <absl/time/clock.h>

#include "common/data_roots.h"
#include "common/files.h"
#include "common/sha256.h"
#include "common/status.h"

namespace erode {
namespace {

absl::StatusOr<struct stat> Inspect(const Descriptor& file, const std::filesystem::path& path) {
  struct stat facts{};
  if (fstat(file.number(), &facts) != 0) return absl::ErrnoToStatus(errno, path.string());
  return facts;
}

std::string StampOf(const struct stat& facts) {
  return absl::StrCat(facts.st_dev, "-", facts.st_ino, "-", facts.st_size, "-",
                      facts.st_mtim.tv_sec, ".", facts.st_mtim.tv_nsec, "-", facts.st_ctim.tv_sec,
                      ".", facts.st_ctim.tv_nsec);
}

absl::StatusOr<std::string> HashFile(const Descriptor& opened, const std::filesystem::path& path) {
  std::ifstream file(PathOf(opened), std::ios::binary);
  std::vector<char> buffer(1 << 18);
  Sha256 hash;
  while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    hash.Update({buffer.data(), static_cast<size_t>(file.gcount())});
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, path.string());
  return hash.Finish();
}

}  // namespace

absl::StatusOr<std::string> FileStamp(const std::filesystem::path& path) {
  ERODE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::Open(path, O_PATH));
  ERODE_ASSIGN_OR_RETURN(const struct stat facts, Inspect(file, path));
  return StampOf(facts);
}

absl::StatusOr<std::string> FileFingerprint(const std::filesystem::path& path) {
  ERODE_ASSIGN_OR_RETURN(const Descriptor file, Descriptor::Open(path, O_PATH));
  ERODE_ASSIGN_OR_RETURN(const struct stat facts, Inspect(file, path));
  // A small file is hashed sooner than looked up.
  if (facts.st_size < (4 << 20)) return HashFile(file, path);
  const Confinement lifted(nullptr);
  const std::filesystem::path note = UserCacheFolder() / "erode" / "fingerprints" / StampOf(facts);
  if (auto known = ReadFile(note); known.ok()) return known;

  // A file changed twice within one tick of a coarse clock would keep its stamp.
  const bool settled = absl::Now() - absl::TimeFromTimespec(facts.st_ctim) > absl::Seconds(2);
  ERODE_ASSIGN_OR_RETURN(std::string digest, HashFile(file, path));
  if (settled && FileStamp(PathOf(file)).value_or("") == StampOf(facts)) {
    // Without a writable cache, the file is simply hashed again next time.
    CreateFolder(note.parent_path()).IgnoreError();
    WriteFile(note, digest).IgnoreError();
  }
  return digest;
}

}  // namespace erode
