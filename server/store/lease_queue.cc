#include "server/store/lease_queue.h"

#include "common/text.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

constexpr double kUsageHalfLifeSeconds = 600;

void ReleaseIn(Transaction& transaction, int64_t lease_id) {
  transaction.exec(R"(
    WITH gone AS (DELETE FROM leases WHERE id = $1)
    UPDATE tasks SET state = 'ready', lease_id = NULL WHERE lease_id = $1)",
                   pqxx::params{lease_id});
}

// What follows when tasks have no tries left.
void GiveUp(Transaction& transaction, const std::vector<int64_t>& failed) {
  if (failed.empty()) return;
  // An extension that is refused leaves its sweep as it was.
  transaction.exec(
      "UPDATE tasks SET state = 'skipped' WHERE id = ANY($1) AND spec IS NOT NULL AND payload = ''",
      pqxx::params{failed});
  transaction.exec(R"(
    UPDATE sweeps s SET failure_streak = failure_streak + count,
                        paused = paused OR failure_streak + count >= $2
    FROM (SELECT sweep_id, count(*) FROM tasks WHERE id = ANY($1) AND state = 'failed' GROUP BY 1) t
    WHERE s.id = sweep_id)",
                   pqxx::params{failed, kFailuresToPause});
  FailDependents(transaction, failed);
  DropStatesOfEndedTasks(transaction);
}

void ChargeUsage(Transaction& transaction, double seconds) {
  transaction.exec(R"(
    WITH held AS MATERIALIZED (
      SELECT (SELECT owner FROM sweeps WHERE id = sweep_id), count(*) FROM leases GROUP BY 1)
    UPDATE users SET usage_seconds = usage_seconds * power(0.5, $1::float8 / $2)
      + $1::float8 * coalesce((SELECT count FROM held WHERE owner = name), 0)
    WHERE usage_seconds > 1 OR name IN (SELECT owner FROM held))",
                   pqxx::params{seconds, kUsageHalfLifeSeconds});
}

}  // namespace

void FailDependents(Transaction& transaction, const std::vector<int64_t>& failed) {
  transaction.exec(R"(
    WITH RECURSIVE doomed (id, cause) AS (
      SELECT task_id, prerequisite_id FROM prerequisites WHERE prerequisite_id = ANY($1)
      UNION SELECT task_id, cause FROM prerequisites JOIN doomed ON prerequisite_id = doomed.id)
    UPDATE tasks t SET state = 'failed', ended_at = now(),
                       error = format('it needs task %s, which failed', cause)
    FROM doomed WHERE t.id = doomed.id AND state = 'blocked')",
                   pqxx::params{failed});
}

absl::StatusOr<bool> LeaseQueue::Heartbeat(int64_t lease_id, const std::string& activity) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<bool> {
    transaction.exec(
        "UPDATE leases SET expires_at = now() + $2 * interval '1 ms', activity = $3 WHERE id = $1",
        pqxx::params{lease_id, absl::ToInt64Milliseconds(options_.duration),
                     Printable(activity.substr(0, 500))});
    return transaction.query_value<bool>("SELECT EXISTS (SELECT FROM tasks WHERE lease_id = $1)",
                                         {lease_id});
  });
}

absl::Status LeaseQueue::Release(int64_t lease_id) {
  return database_.Transact([&](Transaction& transaction) {
    ReleaseIn(transaction, lease_id);
    return absl::OkStatus();
  });
}

absl::Status LeaseQueue::Leave(const Caller& caller, const v1::LeaveRequest& request) {
  return database_.Transact([&](Transaction& transaction) {
    for (const int64_t id : DeregisterWorker(transaction, caller, request))
      ReleaseIn(transaction, id);
    return absl::OkStatus();
  });
}

absl::StatusOr<Setback> LeaseQueue::Fail(const v1::ReportFailureRequest& failure) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Setback> {
    const std::vector<bool> failed = QueryColumn<bool>(
        transaction,
        R"(UPDATE tasks SET lease_id = NULL, failures = failures + 1, error = $3, bad_input = $4,
             failed_on = worker_id, failed_at = now(),
             state = CASE WHEN $4 OR failures + 1 >= $5 THEN 'failed' ELSE 'ready' END,
             ended_at = CASE WHEN $4 OR failures + 1 >= $5 THEN now() END
           WHERE id = $1 AND lease_id = $2 RETURNING state = 'failed')",
        {failure.task_id(), failure.lease_id(), Printable(failure.message().substr(0, 2000)),
         failure.bad_input(), options_.max_failures});
    if (failed.empty()) return Setback::kIgnored;
    if (!failed.front()) return Setback::kRetried;
    GiveUp(transaction, {failure.task_id()});
    return Setback::kFailed;
  });
}

absl::StatusOr<LeaseQueue::Expired> LeaseQueue::Expire() {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Expired> {
    const double lease_seconds = absl::ToDoubleSeconds(options_.duration);
    // Coordinators take turns at this row.
    const auto gap = transaction.query_value<double>(
        "SELECT extract(epoch FROM clock_timestamp() - checked_at) FROM lease_clock FOR UPDATE");
    transaction.exec("UPDATE lease_clock SET checked_at = clock_timestamp()");
    if (gap > lease_seconds / 2) {
      transaction.exec(R"(
        UPDATE leases SET expires_at = clock_timestamp() + interval '1 s' * least($1::float8,
          greatest($1::float8 / 2, extract(epoch FROM expires_at - clock_timestamp()) + $2::float8)))",
                       pqxx::params{lease_seconds, gap});
    } else if (gap > 0) {
      ChargeUsage(transaction, gap);
    }
    Expired expired;
    std::vector<int64_t> spent;
    for (const auto& [id, failed] : transaction.query<int64_t, bool>(
             R"(WITH gone AS (DELETE FROM leases WHERE expires_at < now() RETURNING id)
                UPDATE tasks SET lease_id = NULL, expiries = expiries + 1,
                  state = CASE WHEN expiries + 1 >= $1 THEN 'failed' ELSE 'ready' END,
                  ended_at = CASE WHEN expiries + 1 >= $1 THEN now() END,
                  error = CASE WHEN expiries + 1 < $1 THEN error ELSE format(
                    'its worker vanished %s times; it may need more memory', expiries + 1) END
                WHERE lease_id = ANY(ARRAY(SELECT id FROM gone)) RETURNING id, state = 'failed')",
             pqxx::params{options_.max_expiries})) {
      ++(failed ? expired.failed : expired.retried);
      if (failed) spent.push_back(id);
    }
    GiveUp(transaction, spent);
    return expired;
  });
}

}  // namespace erode
