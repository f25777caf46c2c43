#include "worker/data/hub/cache.h"

#include <sys/file.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

#include "common/status.h"
#include "worker/data/hub/names.h"

namespace erode::hub {
namespace {

namespace fs = std::filesystem;

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

absl::Status WriteWithParents(const fs::path& path, std::string_view content) {
  ERODE_RETURN_IF_ERROR(CreateFolder(path.parent_path()));
  return WriteFile(path, content);
}

absl::StatusOr<Descriptor> AwaitLock(const fs::path& path, absl::FunctionRef<void()> waiting) {
  while (true) {
    absl::StatusOr<Descriptor> lock = LockFile(path, LOCK_EX | LOCK_NB);
    if (!absl::IsUnavailable(lock.status())) return lock;
    waiting();
    absl::SleepFor(absl::Milliseconds(50));
  }
}

// With the blob's lock held, any partial copy of it is one that a killed process left.
void RemovePartialCopies(const fs::path& blob) {
  const std::string prefix = blob.filename().string() + ".";
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(blob.parent_path(), ignored)) {
    if (path.filename().string().starts_with(prefix) && path.extension() == ".incomplete") {
      fs::remove(path, ignored);
    }
  }
}

absl::Status Link(const fs::path& link, const fs::path& target) {
  ERODE_RETURN_IF_ERROR(CreateFolder(link.parent_path()));
  if (IsFile(link)) return absl::OkStatus();
  std::error_code error;
  fs::remove(link, error);  // It dangles if its blob was deleted.
  fs::create_symlink(target.lexically_relative(link.parent_path()), link, error);
  return error ? absl::ErrnoToStatus(error.value(), link.string()) : absl::OkStatus();
}

}  // namespace

Cache::Cache(const fs::path& root, std::string_view repository)
    : folder_(root / ("models--" + absl::StrReplaceAll(repository, {{"/", "--"}}))),
      locks_(root / ".locks" / folder_.filename()) {}

fs::path Cache::Snapshot(std::string_view commit) const { return folder_ / "snapshots" / commit; }

std::optional<std::string> Cache::Resolve(std::string_view revision) const {
  if (IsCommit(revision)) return std::string(revision);
  std::string commit = ReadFile(folder_ / "refs" / revision).value_or("");
  absl::StripAsciiWhitespace(&commit);
  if (!IsCommit(commit)) return std::nullopt;
  return commit;
}

absl::Status Cache::RecordRevision(std::string_view revision, std::string_view commit) {
  if (Resolve(revision) == commit) return absl::OkStatus();
  return WriteWithParents(folder_ / "refs" / revision, commit);
}

bool Cache::Holds(std::string_view commit, std::string_view file) const {
  return IsFile(Snapshot(commit) / file);
}

bool Cache::IsKnownAbsent(std::string_view commit, std::string_view file) const {
  return IsFile(folder_ / ".no_exist" / commit / file);
}

absl::Status Cache::RecordAbsent(std::string_view commit, std::string_view file) {
  return WriteWithParents(folder_ / ".no_exist" / commit / file, "");
}

absl::Status Cache::Add(std::string_view commit, std::string_view file, std::string_view etag,
                        absl::FunctionRef<absl::Status(AtomicFile&)> write,
                        absl::FunctionRef<void()> waiting) {
  const fs::path blob = folder_ / "blobs" / etag;
  ERODE_RETURN_IF_ERROR(CreateFolder(blob.parent_path()));
  ERODE_RETURN_IF_ERROR(CreateFolder(locks_));
  ERODE_ASSIGN_OR_RETURN(const Descriptor lock,
                         AwaitLock(locks_ / absl::StrCat(etag, ".lock"), waiting));
  if (!IsFile(blob)) {
    RemovePartialCopies(blob);
    ERODE_ASSIGN_OR_RETURN(AtomicFile content, AtomicFile::Create(blob));
    ERODE_RETURN_IF_ERROR(write(content));
    ERODE_RETURN_IF_ERROR(content.Commit());
  }
  return Link(Snapshot(commit) / file, blob);
}

}  // namespace erode::hub
