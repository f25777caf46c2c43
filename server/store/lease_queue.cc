#include "server/store/lease_queue.h"

#include "common/status.h"
#include "common/text.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

constexpr double kUsageHalfLifeSeconds = 600;

// This, a heartbeat and a tick are single statements, which need no transaction around them. The
// first two do not wait for the disk: if a crash loses one, the lease's expiry makes up for it.
void ReleaseIn(Transaction& transaction, int64_t lease_id) {
  transaction.exec(R"(
    WITH gone AS (DELETE FROM leases WHERE id = $1),
    freed AS (UPDATE tasks SET state = 'ready', lease_id = NULL WHERE lease_id = $1)
    SELECT set_config('synchronous_commit', 'off', true))",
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

// Moves the clock by which leases expire, charges the time to the users who hold them, and says
// whether any has expired. A gap of over half a lease was an outage, and does not count. It is one
// statement, so a coordinator that freezes cannot keep the clock locked.
constexpr std::string_view kTick = R"(
  WITH tick AS MATERIALIZED (
    SELECT clock_timestamp() AS at, extract(epoch FROM clock_timestamp() - checked_at)::float8 AS gap
    FROM (SELECT checked_at FROM lease_clock FOR UPDATE OFFSET 0) last),
  moved AS (UPDATE lease_clock SET checked_at = at FROM tick),
  graced AS (
    UPDATE leases SET expires_at = at + interval '1 s' * least($1::float8,
      greatest($1::float8 / 2, extract(epoch FROM expires_at - at) + gap))
    FROM tick WHERE gap > $1::float8 / 2 AND id = ANY(ARRAY(
      SELECT id FROM leases WHERE (SELECT gap FROM tick) > $1::float8 / 2 FOR UPDATE SKIP LOCKED))),
  held AS MATERIALIZED (
    SELECT (SELECT owner FROM sweeps WHERE id = sweep_id), count(*) FROM leases GROUP BY 1),
  charged AS (
    UPDATE users SET usage_seconds = usage_seconds * power(0.5, gap / $2)
      + gap * coalesce((SELECT count FROM held WHERE owner = name), 0)
    FROM tick WHERE gap BETWEEN 0 AND $1::float8 / 2
      AND (usage_seconds > 1 OR name IN (SELECT owner FROM held)))
  SELECT EXISTS (SELECT FROM leases WHERE expires_at < at) FROM tick)";

// It waits for no lock. What it skips is still there the next time.
LeaseQueue::Expired TakeBack(Transaction& transaction, int max_expiries) {
  const std::vector<int64_t> due = QueryColumn<int64_t>(
      transaction,
      "SELECT id FROM leases WHERE expires_at < (SELECT checked_at FROM lease_clock)"
      " FOR UPDATE SKIP LOCKED",
      {});
  LeaseQueue::Expired expired;
  std::vector<int64_t> spent;
  for (const auto& [id, failed] : transaction.query<int64_t, bool>(
           R"(UPDATE tasks SET lease_id = NULL, expiries = expiries + 1,
                state = CASE WHEN expiries + 1 >= $2 THEN 'failed' ELSE 'ready' END,
                ended_at = CASE WHEN expiries + 1 >= $2 THEN now() END,
                error = CASE WHEN expiries + 1 < $2 THEN error ELSE format(
                  'its worker vanished %s times; it may need more memory', expiries + 1) END
              WHERE id = ANY(ARRAY(
                SELECT id FROM tasks WHERE lease_id = ANY($1) FOR NO KEY UPDATE SKIP LOCKED))
              RETURNING id, state = 'failed')",
           pqxx::params{due, max_expiries})) {
    ++(failed ? expired.failed : expired.retried);
    if (failed) spent.push_back(id);
  }
  transaction.exec(
      "DELETE FROM leases l WHERE id = ANY($1)"
      " AND NOT EXISTS (SELECT FROM tasks WHERE lease_id = l.id OFFSET 0)",
      pqxx::params{due});
  GiveUp(transaction, spent);
  return expired;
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
  return database_.Read([&](Transaction& transaction) -> absl::StatusOr<bool> {
    return transaction.query_value<bool>(
        R"(
      WITH extended AS (
        UPDATE leases SET expires_at = now() + $2 * interval '1 ms', activity = $3 WHERE id = $1)
      SELECT EXISTS (SELECT FROM tasks WHERE lease_id = $1)
      FROM set_config('synchronous_commit', 'off', true))",
        pqxx::params{lease_id, absl::ToInt64Milliseconds(options_.duration),
                     Printable(activity.substr(0, 500))});
  });
}

absl::Status LeaseQueue::Release(int64_t lease_id) {
  return database_.Read([&](Transaction& transaction) {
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
  ERODE_ASSIGN_OR_RETURN(const bool any, database_.Read([&](Transaction& transaction) {
    return absl::StatusOr<bool>(transaction.query_value<bool>(
        kTick, pqxx::params{absl::ToDoubleSeconds(options_.duration), kUsageHalfLifeSeconds}));
  }));
  if (!any) return Expired();
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Expired> {
    return TakeBack(transaction, options_.max_expiries);
  });
}

}  // namespace erode
