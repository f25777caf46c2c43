#include "server/store/saved_states.h"

#include "common/status.h"
#include "server/store/blob_store.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// Two tasks may reach the same state, and so share a blob.
void DeleteUnused(Transaction& transaction, const std::vector<int64_t>& blobs) {
  if (blobs.empty()) return;
  // The lock waits for those who are about to use a blob, so that the next statement sees them.
  transaction.exec("SELECT FROM blobs WHERE id = ANY($1) ORDER BY id FOR UPDATE",
                   pqxx::params{blobs});
  transaction.exec(R"(
    DELETE FROM blobs b WHERE id = ANY($1)
      AND NOT EXISTS (SELECT FROM saved_states WHERE blob_id = b.id)
      AND NOT EXISTS (SELECT FROM sweep_blobs WHERE blob_id = b.id)
      AND NOT EXISTS (SELECT FROM results WHERE blob = b.digest))",
                   pqxx::params{blobs});
}

}  // namespace

absl::Status SaveState(Database& database, const v1::SaveStateRequest& request) {
  return database.Transact([&](Transaction& transaction) {
    const pqxx::result held =
        transaction.exec("UPDATE tasks SET expiries = 0 WHERE id = $1 AND lease_id = $2",
                         pqxx::params{request.task_id(), request.lease_id()});
    ERODE_ASSIGN_OR_RETURN(const auto offered, HoldBlobs(transaction, {request.digest()}));
    std::vector<int64_t> spare = offered;
    if (held.affected_rows() > 0) {
      spare = QueryColumn<int64_t>(transaction,
                                   "DELETE FROM saved_states WHERE task_id = $1 RETURNING blob_id",
                                   {request.task_id()});
      transaction.exec("INSERT INTO saved_states VALUES ($1, $2)",
                       pqxx::params{request.task_id(), offered.front()});
    }
    DeleteUnused(transaction, spare);
    return absl::OkStatus();
  });
}

void DropStatesOfEndedTasks(Transaction& transaction) {
  DeleteUnused(transaction, QueryColumn<int64_t>(transaction, R"(
    DELETE FROM saved_states USING tasks
    WHERE tasks.id = task_id AND state NOT IN ('ready', 'leased') RETURNING blob_id)",
                                                 {}));
}

}  // namespace erode
