#include "server/store/saved_states.h"

#include "common/status.h"
#include "server/store/blob_store.h"
#include "server/store/sql.h"

namespace erode {

absl::Status SaveState(Database& database, const v1::SaveStateRequest& request) {
  return database.Transact([&](Transaction& transaction) {
    const pqxx::result held =
        transaction.exec("UPDATE tasks SET expiries = 0 WHERE id = $1 AND lease_id = $2",
                         pqxx::params{request.task_id(), request.lease_id()});
    const auto owners = QueryColumn<std::string>(
        transaction, "SELECT owner FROM tasks t JOIN sweeps s ON s.id = sweep_id WHERE t.id = $1",
        {request.task_id()});
    if (owners.empty()) return absl::OkStatus();
    ERODE_ASSIGN_OR_RETURN(const auto offered,
                           HoldBlobs(transaction, owners.front(), {request.digest()}));
    std::vector<int64_t> spare = offered;
    if (held.affected_rows() > 0) {
      spare = QueryColumn<int64_t>(transaction,
                                   "DELETE FROM saved_states WHERE task_id = $1 RETURNING blob_id",
                                   {request.task_id()});
      transaction.exec("INSERT INTO saved_states VALUES ($1, $2)",
                       pqxx::params{request.task_id(), offered.front()});
    }
    DeleteUnusedBlobs(transaction, spare);
    return absl::OkStatus();
  });
}

void DropStatesOfEndedTasks(Transaction& transaction) {
  DeleteUnusedBlobs(transaction, QueryColumn<int64_t>(transaction, R"(
    DELETE FROM saved_states
    WHERE (SELECT state FROM tasks WHERE id = task_id) NOT IN ('ready', 'leased') RETURNING blob_id)",
                                                      {}));
}

}  // namespace erode
