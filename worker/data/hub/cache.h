// One model's part of the cache that erode shares with huggingface_hub:
//
//   models--ORG--NAME/blobs/ETAG               content
//                     snapshots/COMMIT/FILE    a relative link to a blob
//                     .no_exist/COMMIT/FILE    empty: the commit has no such file
//                     refs/REVISION            the commit that a branch or tag last named
//   .locks/models--ORG--NAME/ETAG.lock         flock(2), held by whoever writes the blob
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "common/files.h"

namespace erode::hub {

// Names become paths as they are, so callers check them first (names.h). The const methods work on
// a read-only cache.
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string_view repository);

  std::filesystem::path Snapshot(std::string_view commit) const;

  // The commit that `revision` is, or that it named when it was last fetched.
  std::optional<std::string> Resolve(std::string_view revision) const;
  absl::Status RecordRevision(std::string_view revision, std::string_view commit);

  bool Holds(std::string_view commit, std::string_view file) const;

  bool IsKnownAbsent(std::string_view commit, std::string_view file) const;
  absl::Status RecordAbsent(std::string_view commit, std::string_view file);

  // Puts `file` in the snapshot. Unless the blob `etag` is already there, `write` supplies it; if
  // that fails, nothing is left. Calls `waiting` repeatedly while another writer holds the blob.
  absl::Status Add(std::string_view commit, std::string_view file, std::string_view etag,
                   absl::FunctionRef<absl::Status(AtomicFile&)> write,
                   absl::FunctionRef<void()> waiting);

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace erode::hub
