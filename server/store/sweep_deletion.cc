#include "server/store/sweep_deletion.h"

#include "common/status.h"
#include "server/store/blob_store.h"
#include "server/store/sql.h"
#include "server/store/sweep_summary.h"

namespace erode {
namespace {

absl::StatusOr<v1::DeleteSweepResponse> DeleteIn(Transaction& transaction, int64_t id) {
  // There may be millions of rows to go through between statements.
  transaction.exec("SET LOCAL idle_in_transaction_session_timeout = '60s'");
  const pqxx::result sweep = transaction.exec(
      "SELECT owner, dry_run FROM sweeps WHERE id = $1 FOR UPDATE", pqxx::params{id});
  if (sweep.empty()) return NoSuch("sweep", id);
  const auto [owner, dry_run] = sweep.one_row().as<std::string, bool>();
  if (!dry_run && !HasEnded(transaction, id)) {
    return absl::FailedPreconditionError(
        absl::StrCat("sweep ", id, " has not ended; cancel it first"));
  }
  transaction.exec("SELECT pg_advisory_xact_lock(hashtext('results ' || $1))", pqxx::params{owner});

  std::vector<int64_t> blobs = QueryColumn<int64_t>(
      transaction, "DELETE FROM sweep_blobs WHERE sweep_id = $1 RETURNING blob_id", {id});
  const std::vector<int64_t> results = QueryColumn<int64_t>(
      transaction,
      "DELETE FROM task_results USING tasks t WHERE sweep_id = $1 AND task_id = t.id"
      " RETURNING result_id",
      {id});
  transaction.exec("DELETE FROM tasks WHERE sweep_id = $1", pqxx::params{id});
  transaction.exec("DELETE FROM sweeps WHERE id = $1", pqxx::params{id});
  const auto [count, table_bytes, their_blobs] = transaction
                                                     .exec(R"(
    WITH gone AS (
      DELETE FROM results r
      WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM task_results WHERE result_id = r.id)
      RETURNING id, octet_length(tables) AS bytes, blob),
    with_metrics AS (DELETE FROM metrics WHERE result_id = ANY(ARRAY(SELECT id FROM gone)))
    SELECT count(*), coalesce(sum(bytes), 0),
           ARRAY(SELECT id FROM blobs WHERE owner = $2 AND digest IN (SELECT blob FROM gone))
    FROM gone)",
                                                           pqxx::params{results, owner})
                                                     .one_row()
                                                     .as<int64_t, int64_t, std::vector<int64_t>>();
  blobs.insert(blobs.end(), their_blobs.begin(), their_blobs.end());

  v1::DeleteSweepResponse freed;
  freed.set_results(count);
  freed.set_size_bytes(table_bytes);
  for (const int64_t bytes : DeleteUnusedBlobs(transaction, blobs)) {
    freed.set_blobs(freed.blobs() + 1);
    freed.set_size_bytes(freed.size_bytes() + bytes);
  }
  DeleteTallies(transaction, id);
  return freed;
}

}  // namespace

absl::StatusOr<v1::DeleteSweepResponse> DeleteSweep(Database& database, int64_t id) {
  return database.Transact([&](Transaction& transaction) { return DeleteIn(transaction, id); });
}

absl::Status DeleteOldDryRuns(Database& database) {
  ERODE_ASSIGN_OR_RETURN(const auto ids, database.Read([](Transaction& transaction) {
    return absl::StatusOr<std::vector<int64_t>>(QueryColumn<int64_t>(
        transaction,
        "SELECT id FROM sweeps WHERE dry_run AND created_at < now() - interval '1 hour'", {}));
  }));
  for (const int64_t id : ids) {
    // Another coordinator may have been quicker.
    const absl::Status status = DeleteSweep(database, id).status();
    if (!absl::IsNotFound(status)) ERODE_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

void HoldResults(Transaction& transaction, const std::string& owner) {
  transaction.exec("SELECT pg_advisory_xact_lock_shared(hashtext('results ' || $1))",
                   pqxx::params{owner});
}

}  // namespace erode
