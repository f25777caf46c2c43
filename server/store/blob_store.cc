#include "server/store/blob_store.h"

#include <set>
#include <utility>

#include <absl/strings/escaping.h>

#include "common/rpc/blobs.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// Of a blob `b`.
constexpr std::string_view kUnused = R"(
  NOT EXISTS (SELECT FROM saved_states WHERE blob_id = b.id)
  AND NOT EXISTS (SELECT FROM sweep_blobs WHERE blob_id = b.id)
  AND NOT EXISTS (SELECT FROM schedule_blobs WHERE blob_id = b.id)
  AND NOT EXISTS (SELECT FROM results WHERE blob = b.digest AND owner = b.owner))";

}  // namespace

absl::Status BlobStore::Put(const std::string& owner, const std::string& digest,
                            absl::FunctionRef<std::optional<std::string>()> next) {
  ERODE_ASSIGN_OR_RETURN(const auto fresh, database_.Transact([&](Transaction& transaction) {
    return absl::StatusOr<std::vector<int64_t>>(QueryColumn<int64_t>(transaction, R"(
      WITH known AS (
        UPDATE blobs SET uploaded_at = now() WHERE digest = $2 AND owner = $1 RETURNING id)
      INSERT INTO blobs (owner) SELECT $1 WHERE NOT EXISTS (SELECT FROM known) RETURNING id)",
                                                                     {owner, Printable(digest)}));
  }));
  if (fresh.empty()) return absl::OkStatus();
  const int64_t id = fresh.front();
  const absl::Status filled = Fill(id, digest, next);
  const absl::Status settled = database_.Transact([&](Transaction& transaction) {
    if (filled.ok()) {
      // Of two uploads of the same content, the first to get here is kept.
      transaction.exec("SELECT pg_advisory_xact_lock(hashtext($1))", pqxx::params{digest});
      transaction.exec(
          "UPDATE blobs SET digest = $2 WHERE id = $1"
          " AND NOT EXISTS (SELECT FROM blobs WHERE digest = $2 AND owner = $3)",
          pqxx::params{id, digest, owner});
    }
    transaction.exec("DELETE FROM blobs WHERE id = $1 AND digest IS NULL", pqxx::params{id});
    return absl::OkStatus();
  });
  return filled.ok() ? settled : filled;
}

absl::Status BlobStore::Fill(int64_t id, const std::string& digest,
                             absl::FunctionRef<std::optional<std::string>()> next) {
  Sha256 hash;
  std::string pending;
  int64_t size = 0;
  int position = 0;
  for (bool more = true; more;) {
    const std::optional<std::string> piece = next();
    more = piece.has_value();
    if (more) {
      size += std::ssize(*piece);
      ERODE_RETURN_IF_ERROR(CheckBlobSize(size));
      hash.Update(*piece);
      pending += *piece;
    }
    std::string_view rest = pending;
    while (rest.size() >= (more ? kBlobChunkBytes : 1)) {
      const std::string chunk(rest.substr(0, kBlobChunkBytes));
      ERODE_RETURN_IF_ERROR(Execute(database_, "INSERT INTO blob_chunks VALUES ($1, $2, $3)",
                                    {id, position++, Bytea(chunk)}));
      rest.remove_prefix(chunk.size());
    }
    pending.erase(0, pending.size() - rest.size());
  }
  const std::string actual = hash.Finish();
  if (actual == digest) return absl::OkStatus();
  return BadInput("the upload's SHA-256 is ", actual, ", not ", Quoted(digest));
}

absl::Status BlobStore::Get(const std::string& owner, const std::string& digest,
                            absl::FunctionRef<bool(std::string_view)> send) {
  ERODE_ASSIGN_OR_RETURN(const auto id, database_.Read([&](Transaction& transaction) {
    return absl::StatusOr<std::optional<int64_t>>(transaction.query_value<std::optional<int64_t>>(
        "SELECT (SELECT id FROM blobs WHERE digest = $1 AND owner = $2)",
        pqxx::params{Printable(digest), owner}));
  }));
  if (!id.has_value()) return absl::NotFoundError("there is no blob " + Quoted(digest));
  for (int position = 0;; ++position) {
    // libpqxx's own decoding of bytea would take most of a download's time.
    ERODE_ASSIGN_OR_RETURN(const auto chunks, database_.Read([&](Transaction& transaction) {
      return absl::StatusOr<std::vector<std::string>>(QueryColumn<std::string>(
          transaction,
          "SELECT encode(content, 'hex') FROM blob_chunks WHERE blob_id = $1 AND position = $2",
          {*id, position}));
    }));
    std::string content;
    if (chunks.empty() || !absl::HexStringToBytes(chunks.front(), &content) || !send(content)) {
      return absl::OkStatus();
    }
  }
}

absl::Status BlobStore::DeleteAbandoned() {
  return database_.Transact([](Transaction& transaction) {
    DeleteUnusedBlobs(
        transaction,
        QueryColumn<int64_t>(transaction,
                             absl::StrCat("SELECT id FROM blobs b"
                                          " WHERE uploaded_at < now() - interval '1 day' AND ",
                                          kUnused, " FOR UPDATE SKIP LOCKED"),
                             {}));
    return absl::OkStatus();
  });
}

absl::Status CheckBlobSize(int64_t bytes) {
  return std::cmp_greater(bytes, kMaxBlobBytes) ? BadInput("an upload may be at most 1 GiB")
                                                : absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> HoldBlobs(Transaction& transaction, const std::string& owner,
                                               const std::vector<std::string>& digests) {
  std::set<std::string> missing(digests.begin(), digests.end());
  std::vector<int64_t> ids;
  if (digests.empty()) return ids;
  for (const auto& [id, digest] : transaction.query<int64_t, std::string>(
           "SELECT id, digest FROM blobs WHERE digest = ANY($1) AND owner = $2 FOR KEY SHARE",
           pqxx::params{transaction, digests, owner})) {
    ids.push_back(id);
    missing.erase(digest);
  }
  if (missing.empty()) return ids;
  return absl::FailedPreconditionError(
      absl::StrCat("blob ", Quoted(*missing.begin()), " has not been uploaded"));
}

absl::Status AttachBlobs(Transaction& transaction, int64_t sweep_id, const std::string& owner,
                         const std::vector<std::string>& digests) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<int64_t> ids, HoldBlobs(transaction, owner, digests));
  transaction.exec("INSERT INTO sweep_blobs SELECT $1, unnest($2::bigint[]) ON CONFLICT DO NOTHING",
                   pqxx::params{sweep_id, ids});
  return absl::OkStatus();
}

std::vector<int64_t> DeleteUnusedBlobs(Transaction& transaction, const std::vector<int64_t>& ids) {
  if (ids.empty()) return {};
  // The lock waits for those who are about to use a blob, so that the next statement sees them.
  transaction.exec("SELECT FROM blobs WHERE id = ANY($1) ORDER BY id FOR UPDATE",
                   pqxx::params{ids});
  return QueryColumn<int64_t>(
      transaction,
      absl::StrCat("DELETE FROM blobs b WHERE id = ANY($1) AND ", kUnused,
                   " RETURNING (SELECT coalesce(sum(octet_length(content)), 0) FROM blob_chunks"
                   " WHERE blob_id = b.id)"),
      {ids});
}

}  // namespace erode
