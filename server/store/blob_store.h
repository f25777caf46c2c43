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

// Files, by the SHA-256 of their content. Thread-safe; all state is in the database.
class BlobStore {
 public:
  explicit BlobStore(Database& database) : database_(database) {}

  // Stores the pieces that `next` gives, until it gives nullopt. Calls it not at all if the blob
  // is there already. Nothing becomes visible unless the content matches `digest`.
  absl::Status Put(const std::string& digest, absl::FunctionRef<std::optional<std::string>()> next);

  // Passes the blob to `send` piece by piece, until it returns false.
  absl::Status Get(const std::string& digest, absl::FunctionRef<bool(std::string_view)> send);

  // Removes what is left of uploads that began over a day ago and never finished.
  absl::Status DeleteAbandoned();

 private:
  absl::StatusOr<std::optional<int64_t>> Find(const std::string& digest);
  absl::Status Fill(int64_t id, const std::string& digest,
                    absl::FunctionRef<std::optional<std::string>()> next);

  Database& database_;
};

// The ids of these blobs, which cannot be deleted until the transaction ends. Fails if one is not
// stored.
absl::StatusOr<std::vector<int64_t>> HoldBlobs(Transaction& transaction,
                                               const std::vector<std::string>& digests);

// Records that a sweep needs these blobs. Fails if one is not stored.
absl::Status AttachBlobs(Transaction& transaction, int64_t sweep_id,
                         const std::vector<std::string>& digests);

}  // namespace erode
