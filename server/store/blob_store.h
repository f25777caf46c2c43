#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "server/store/database.h"

namespace erode {

// Each user's files, by the SHA-256 of their content. Thread-safe; all state is in the database.
class BlobStore {
 public:
  explicit BlobStore(Database& database) : database_(database) {}

  // Stores the pieces that `next` gives, until it gives nullopt. Calls it not at all if the blob
  // is there already. Nothing becomes visible unless the content matches `digest`.
  absl::Status Put(const std::string& owner, const std::string& digest,
                   absl::FunctionRef<std::optional<std::string>()> next);

  // Passes the blob to `send` piece by piece, until it returns false.
  absl::Status Get(const std::string& owner, const std::string& digest,
                   absl::FunctionRef<bool(std::string_view)> send);

  // Removes the uploads, whole or not, that are over a day old and that nothing uses.
  absl::Status DeleteAbandoned();

 private:
  absl::Status Fill(int64_t id, const std::string& digest,
                    absl::FunctionRef<std::optional<std::string>()> next);

  Database& database_;
};

// Fails if a blob of this size is too large.
absl::Status CheckBlobSize(int64_t bytes);

// The ids of these blobs, which cannot be deleted until the transaction ends. Fails if one is not
// stored.
absl::StatusOr<std::vector<int64_t>> HoldBlobs(Transaction& transaction, const std::string& owner,
                                               const std::vector<std::string>& digests);

// Records that a sweep needs these blobs. Fails if one is not stored.
absl::Status AttachBlobs(Transaction& transaction, int64_t sweep_id, const std::string& owner,
                         const std::vector<std::string>& digests);

// Deletes those of the blobs that nothing uses, and returns the size of each that it deleted.
std::vector<int64_t> DeleteUnusedBlobs(Transaction& transaction, const std::vector<int64_t>& ids);

}  // namespace erode
