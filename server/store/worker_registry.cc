#include "server/store/worker_registry.h"

#include "common/status.h"
#include "common/text.h"
#include "server/store/sql.h"

namespace erode {
namespace {

constexpr int kMaxStrikes = 3;

// Text from a worker, fit to store and to show.
std::string Brief(const std::string& text) { return Printable(text.substr(0, 500)); }

}  // namespace

absl::StatusOr<int64_t> RegisterWorker(Transaction& transaction, const Caller& caller,
                                       const v1::ClaimRequest& worker) {
  const auto [id, fault] =
      transaction
          .exec(
              R"(
    INSERT INTO workers (account, name, serves, sweep_id, results_version, device_kind, devices,
                         memory_bytes, present_until)
    VALUES ($1, $2, $3, nullif($4::bigint, 0), $5, $6, $7, $8, now() + interval '10 seconds')
    ON CONFLICT (account, name) DO UPDATE SET
      (serves, sweep_id, results_version, device_kind, devices, memory_bytes, present_until) =
      ($3, excluded.sweep_id, $5, $6, $7, $8, excluded.present_until)
    RETURNING id, fault)",
              pqxx::params{caller.user, Brief(worker.worker()), caller.Serves(), worker.sweep_id(),
                           worker.results_version(), Brief(worker.device_kind()),
                           Brief(worker.devices()), worker.memory_bytes()})
          .one_row()
          .as<int64_t, std::optional<std::string>>();
  if (!fault.has_value()) return id;
  return absl::FailedPreconditionError(absl::StrCat("this worker is broken: ", *fault));
}

std::vector<int64_t> DeregisterWorker(Transaction& transaction, const Caller& caller,
                                      const v1::LeaveRequest& request) {
  return QueryColumn<int64_t>(
      transaction, R"(
    WITH gone AS (
      UPDATE workers SET present_until = now(), fault = coalesce(fault, nullif($4, ''))
      WHERE account = $1 AND name = $2 AND serves IS NOT DISTINCT FROM $3 RETURNING id)
    SELECT id FROM leases WHERE worker_id = (SELECT id FROM gone))",
      {caller.user, Brief(request.worker()), caller.Serves(), Brief(request.fault())});
}

void JudgeWorkers(Transaction& transaction, const std::vector<int64_t>& done) {
  // A user's own worker may see files that shared ones do not, so it is no witness against them.
  transaction.exec(R"(
    UPDATE workers w SET strikes = CASE WHEN succeeded THEN 0 ELSE strikes + blamed END,
      fault = coalesce(fault, CASE WHEN NOT succeeded AND strikes + blamed >= $2 THEN
        format('it failed %s tasks in a row that other workers then did', strikes + blamed) END)
    FROM (
      SELECT judged.id, bool_or(judged.id = doer.id) AS succeeded,
             count(*) FILTER (WHERE judged.id <> doer.id) AS blamed
      FROM tasks t JOIN workers doer ON doer.id = t.worker_id
      JOIN workers judged ON judged.id IN (t.worker_id, t.failed_on)
      WHERE t.id = ANY($1) AND (doer.serves IS NULL OR doer.serves = judged.serves)
      GROUP BY judged.id) verdicts
    WHERE w.id = verdicts.id AND (strikes > 0 OR NOT succeeded))",
                   pqxx::params{done, kMaxStrikes});
}

absl::StatusOr<v1::ListWorkersResponse> ListWorkers(Database& database) {
  return database.Read([](Transaction& transaction) -> absl::StatusOr<v1::ListWorkersResponse> {
    v1::ListWorkersResponse listed;
    for (const auto& row : transaction.exec(R"(
           SELECT DISTINCT ON (name, w.id) name, serves, devices, memory_bytes, l.sweep_id, activity,
                  fault, micros(started_at) AS started
           FROM workers w LEFT JOIN leases l ON l.worker_id = w.id
           WHERE fault IS NOT NULL OR w.id IN (SELECT id FROM present_workers)
           ORDER BY name, w.id, l.id DESC)")) {
      v1::WorkerStatus& worker = *listed.add_workers();
      worker.set_name(row["name"].view());
      worker.set_serves(row["serves"].view());
      worker.set_devices(row["devices"].view());
      worker.set_memory_bytes(row["memory_bytes"].as<int64_t>());
      worker.set_sweep_id(row["sweep_id"].as<int64_t>(0));
      worker.set_activity(row["activity"].view());
      worker.set_fault(row["fault"].view());
      *worker.mutable_start_time() = TimestampOf(row["started"].as<int64_t>());
    }
    return listed;
  });
}

absl::Status ForgetOldWorkers(Database& database) {
  return Execute(database, R"(
    DELETE FROM workers w WHERE present_until < now() - interval '1 day'
      AND NOT EXISTS (SELECT FROM leases WHERE worker_id = w.id))");
}

}  // namespace erode
