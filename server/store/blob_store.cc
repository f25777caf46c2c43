#include "server/store/blob_store.h"

#include <set>

#include <absl/strings/escaping.h>

#include "common/rpc/blobs.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "server/store/sql.h"

namespace erode {
namespace {

absl::Status Execute(Database& database, std::string_view sql, const pqxx::params& parameters) {
  return database.Transact([&](Transaction& transaction) {
    transaction.exec(sql, parameters);
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<std::optional<int64_t>> BlobStore::Find(const std::string& digest) {
  return database_.Transact([&](Transaction& transaction) {
    return absl::StatusOr<std::optional<int64_t>>(transaction.query_value<std::optional<int64_t>>(
        "SELECT (SELECT id FROM blobs WHERE digest = $1)", pqxx::params{Printable(digest)}));
  });
}

absl::Status BlobStore::Put(const std::string& digest,
                            absl::FunctionRef<std::optional<std::string>()> next) {
  ERODE_ASSIGN_OR_RETURN(const std::optional<int64_t> existing, Find(digest));
  if (existing.has_value()) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const int64_t id, database_.Transact([](Transaction& transaction) {
    return absl::StatusOr<int64_t>(
        transaction.query_value<int64_t>("INSERT INTO blobs DEFAULT VALUES RETURNING id"));
  }));
  const absl::Status filled = Fill(id, digest, next);
  const absl::Status settled = database_.Transact([&](Transaction& transaction) {
    if (filled.ok()) {
      // Of two uploads of the same content, the first to get here is kept.
      transaction.exec("SELECT pg_advisory_xact_lock(hashtext($1))", pqxx::params{digest});
      transaction.exec(
          "UPDATE blobs SET digest = $2"
          " WHERE id = $1 AND NOT EXISTS (SELECT FROM blobs WHERE digest = $2)",
          pqxx::params{id, digest});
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
  size_t size = 0;
  int position = 0;
  for (bool more = true; more;) {
    const std::optional<std::string> piece = next();
    more = piece.has_value();
    if (more) {
      size += piece->size();
      if (size > kMaxBlobBytes) return BadInput("an upload may be at most 1 GiB");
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

absl::Status BlobStore::Get(const std::string& digest,
                            absl::FunctionRef<bool(std::string_view)> send) {
  ERODE_ASSIGN_OR_RETURN(const std::optional<int64_t> id, Find(digest));
  if (!id.has_value()) return absl::NotFoundError("there is no blob " + Quoted(digest));
  for (int position = 0;; ++position) {
    // libpqxx's own decoding of bytea would take most of a download's time.
    ERODE_ASSIGN_OR_RETURN(const auto chunks, database_.Transact([&](Transaction& transaction) {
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
  return Execute(database_,
                 "DELETE FROM blobs WHERE digest IS NULL AND created_at < now() - interval '1 day'",
                 {});
}

absl::StatusOr<std::vector<int64_t>> HoldBlobs(Transaction& transaction,
                                               const std::vector<std::string>& digests) {
  std::set<std::string> missing(digests.begin(), digests.end());
  std::vector<int64_t> ids;
  if (digests.empty()) return ids;
  for (const auto& [id, digest] : transaction.query<int64_t, std::string>(
           "SELECT id, digest FROM blobs WHERE digest = ANY($1) FOR KEY SHARE",
           pqxx::params{transaction, digests})) {
    ids.push_back(id);
    missing.erase(digest);
  }
  if (missing.empty()) return ids;
  return absl::FailedPreconditionError(
      absl::StrCat("blob ", Quoted(*missing.begin()), " has not been uploaded"));
}

absl::Status AttachBlobs(Transaction& transaction, int64_t sweep_id,
                         const std::vector<std::string>& digests) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<int64_t> ids, HoldBlobs(transaction, digests));
  transaction.exec("INSERT INTO sweep_blobs SELECT $1, unnest($2::bigint[]) ON CONFLICT DO NOTHING",
                   pqxx::params{sweep_id, ids});
  return absl::OkStatus();
}

}  // namespace erode
