#include "server/store/ownership.h"

#include "common/status.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// `what` is "task" or "lease".
absl::Status CheckServes(Database& database, const Caller& caller, std::string_view what,
                         const std::vector<int64_t>& ids) {
  if (caller.shared_worker) return absl::OkStatus();
  return database.Read([&](Transaction& transaction) {
    const pqxx::result foreign = transaction.exec(
        absl::StrCat("SELECT given.id, owner FROM unnest($1::bigint[]) given (id) LEFT JOIN ", what,
                     "s x ON x.id = given.id LEFT JOIN sweeps s ON s.id = sweep_id"
                     " WHERE owner IS DISTINCT FROM $2 ORDER BY owner LIMIT 1"),
        pqxx::params{ids, caller.user});
    if (foreign.empty()) return absl::OkStatus();
    const auto id = foreign[0][0].as<int64_t>();
    if (foreign[0][1].is_null()) return NoSuch(what, id);
    return absl::PermissionDeniedError(absl::StrCat(what, " ", id, " is not ", caller.user, "'s"));
  });
}

}  // namespace

absl::StatusOr<std::string> OwnerOfSweep(Database& database, int64_t sweep_id) {
  return database.Read([&](Transaction& transaction) -> absl::StatusOr<std::string> {
    const auto owners =
        QueryColumn<std::string>(transaction, "SELECT owner FROM sweeps WHERE id = $1", {sweep_id});
    if (owners.empty()) return NoSuch("sweep", sweep_id);
    return owners.front();
  });
}

absl::Status NotYours(std::string_view what, std::string_view owner) {
  return absl::PermissionDeniedError(
      absl::StrCat(what, " belongs to ", owner, "; only they or an admin may do that"));
}

absl::Status CheckManages(Database& database, const Caller& caller, int64_t sweep_id) {
  ERODE_ASSIGN_OR_RETURN(const std::string owner, OwnerOfSweep(database, sweep_id));
  return caller.Manages(owner) ? absl::OkStatus()
                               : NotYours(absl::StrCat("sweep ", sweep_id), owner);
}

absl::Status CheckServesTasks(Database& database, const Caller& caller,
                              const std::vector<int64_t>& task_ids) {
  return CheckServes(database, caller, "task", task_ids);
}

absl::Status CheckServesLease(Database& database, const Caller& caller, int64_t lease_id) {
  return CheckServes(database, caller, "lease", {lease_id});
}

}  // namespace erode
