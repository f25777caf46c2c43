#include "server/store/lease_queue.h"

#include <algorithm>

#include "common/status.h"
#include "common/text.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// The first task of a shard.
struct Head {
  int64_t id;
  int64_t sweep_id;
  bool alone;
};

std::optional<Head> LockHead(Transaction& transaction, const v1::ClaimRequest& worker,
                             const std::optional<std::string>& model_key) {
  const pqxx::result rows = transaction.exec(
      R"(SELECT id, sweep_id, kind <> 'run' OR expiries > 0 FROM tasks
         WHERE state = 'ready' AND ($1::text IS NULL OR model_key = $1)
           AND ($2::bigint = 0 OR sweep_id = $2)
           AND (results_version IS NULL OR (results_version = $3 AND device_kind = $4))
         ORDER BY sweep_id, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)",
      pqxx::params{model_key, worker.sweep_id(), worker.results_version(), worker.device_kind()});
  if (rows.empty()) return std::nullopt;
  return Head{rows[0][0].as<int64_t>(), rows[0][1].as<int64_t>(), rows[0][2].as<bool>()};
}

// Leases `head` and those of the next `size` - 1 ready tasks that are in its group.
void LeaseShard(Transaction& transaction, const Head& head, int size, v1::Lease& lease) {
  const pqxx::params parameters{lease.id(), head.id, head.sweep_id, size};
  for (const auto& [id, kind, payload, wanted, saved_state] :
       transaction
           .query<int64_t, std::string_view, pqxx::bytes, std::vector<int>, std::string_view>(
               R"(WITH next AS (
                SELECT id, group_key, expiries, kind FROM tasks
                WHERE state = 'ready' AND sweep_id = $3 AND id >= $2
                ORDER BY sweep_id, id LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED),
              leased AS (
                UPDATE tasks SET state = 'leased', lease_id = $1
                WHERE id = ANY(ARRAY(
                  SELECT id FROM next WHERE id = $2 OR (kind = 'run' AND expiries = 0
                    AND group_key = (SELECT group_key FROM next WHERE id = $2))))
                RETURNING id, kind, payload, cardinality(result_keys) AS slots)
              SELECT id, kind, payload, ARRAY(
                SELECT generate_series(0, slots - 1)
                EXCEPT SELECT position FROM task_results WHERE task_id = id ORDER BY 1),
                coalesce((SELECT digest FROM saved_states JOIN blobs b ON b.id = blob_id
                          WHERE task_id = leased.id), '')
              FROM leased ORDER BY id)",
               parameters)) {
    v1::Task& task = *lease.add_tasks();
    task.set_id(id);
    for (const auto known : {v1::TASK_KIND_PLAN, v1::TASK_KIND_TRAIN, v1::TASK_KIND_RUN}) {
      if (KindName(known) == kind) task.set_kind(known);
    }
    task.set_payload(AsText(payload));
    task.mutable_wanted_results()->Assign(wanted.begin(), wanted.end());
    task.set_saved_state(saved_state);
  }
}

// Ends what depends on a task that has failed.
void FailDependents(Transaction& transaction, int64_t failed_id) {
  transaction.exec(R"(
    WITH RECURSIVE doomed (id) AS (
      SELECT task_id FROM prerequisites WHERE prerequisite_id = $1
      UNION SELECT task_id FROM prerequisites JOIN doomed ON prerequisite_id = doomed.id)
    UPDATE tasks SET state = 'failed', ended_at = now(),
                     error = format('it needs task %s, which failed', $1::bigint)
    WHERE id IN (SELECT id FROM doomed) AND state = 'blocked')",
                   pqxx::params{failed_id});
  DropStatesOfEndedTasks(transaction);
}

}  // namespace

int LeaseQueue::ShardSize(Transaction& transaction, int64_t sweep_id) const {
  const auto [seconds, workers] = transaction
                                      .exec(R"(SELECT (SELECT avg(seconds) FROM (
                             SELECT seconds FROM tasks
                             WHERE sweep_id = $1 AND seconds IS NOT NULL AND kind = 'run'
                             ORDER BY sweep_id DESC, id DESC LIMIT 16) recent),
                          (SELECT count(*) FROM leases WHERE sweep_id = $1))",
                                            pqxx::params{sweep_id})
                                      .one_row()
                                      .as<std::optional<double>, int64_t>();
  if (!seconds.has_value()) return 1;
  const auto by_cost = static_cast<int64_t>(std::clamp<double>(
      absl::ToDoubleSeconds(options_.shard_work) / *seconds, 1, options_.max_shard_tasks));
  // Near the end, a shard is at most half of a worker's share of what remains.
  const int64_t shares = 2 * workers;
  const auto ready = transaction.query_value<int64_t>(
      "SELECT count(*) FROM (SELECT FROM tasks WHERE state = 'ready' AND sweep_id = $1"
      " ORDER BY sweep_id, id LIMIT $2) some_ready",
      {sweep_id, by_cost * shares});
  return static_cast<int>(std::max<int64_t>(ready / shares, 1));
}

absl::StatusOr<std::optional<v1::Lease>> LeaseQueue::Claim(const v1::ClaimRequest& worker) {
  using Claimed = absl::StatusOr<std::optional<v1::Lease>>;
  return database_.Transact([&](Transaction& transaction) -> Claimed {
    std::optional<Head> head = LockHead(transaction, worker, "");
    if (!head && !worker.resident_model().empty()) {
      head = LockHead(transaction, worker, worker.resident_model());
    }
    if (!head) head = LockHead(transaction, worker, std::nullopt);
    if (!head) return std::nullopt;

    v1::Lease lease;
    lease.set_duration_ms(static_cast<int>(absl::ToInt64Milliseconds(options_.duration)));
    lease.set_id(transaction.query_value<int64_t>(
        "INSERT INTO leases (sweep_id, worker, expires_at)"
        " VALUES ($1, $2, now() + $3 * interval '1 ms') RETURNING id",
        {head->sweep_id, Printable(worker.worker()), lease.duration_ms()}));
    LeaseShard(transaction, *head, head->alone ? 1 : ShardSize(transaction, head->sweep_id), lease);
    if (lease.tasks(0).kind() == v1::TASK_KIND_PLAN) {
      const auto [spec, dry_run] =
          transaction
              .exec("SELECT spec, dry_run FROM sweeps WHERE id = $1", pqxx::params{head->sweep_id})
              .one_row()
              .as<pqxx::bytes, bool>();
      ERODE_RETURN_IF_ERROR(MergeStored(spec, *lease.mutable_spec()));
      lease.set_dry_run(dry_run);
    }
    return lease;
  });
}

absl::StatusOr<bool> LeaseQueue::Heartbeat(int64_t lease_id, const std::string& activity) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<bool> {
    transaction.exec(
        "UPDATE leases SET expires_at = now() + $2 * interval '1 ms', activity = $3 WHERE id = $1",
        pqxx::params{lease_id, absl::ToInt64Milliseconds(options_.duration), Printable(activity)});
    return transaction.query_value<bool>("SELECT EXISTS (SELECT FROM tasks WHERE lease_id = $1)",
                                         {lease_id});
  });
}

absl::Status LeaseQueue::Release(int64_t lease_id) {
  return database_.Transact([&](Transaction& transaction) {
    transaction.exec(R"(
      WITH gone AS (DELETE FROM leases WHERE id = $1)
      UPDATE tasks SET state = 'ready', lease_id = NULL WHERE lease_id = $1)",
                     pqxx::params{lease_id});
    return absl::OkStatus();
  });
}

absl::StatusOr<Setback> LeaseQueue::Fail(const v1::ReportFailureRequest& failure) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Setback> {
    const std::vector<bool> failed = QueryColumn<bool>(
        transaction,
        R"(UPDATE tasks SET lease_id = NULL, failures = failures + 1, error = $3, bad_input = $4,
             state = CASE WHEN $4 OR failures + 1 >= $5 THEN 'failed' ELSE 'ready' END,
             ended_at = CASE WHEN $4 OR failures + 1 >= $5 THEN now() END
           WHERE id = $1 AND lease_id = $2 RETURNING state = 'failed')",
        {failure.task_id(), failure.lease_id(), Printable(failure.message().substr(0, 2000)),
         failure.bad_input(), options_.max_failures});
    if (failed.empty()) return Setback::kIgnored;
    if (!failed.front()) return Setback::kRetried;
    FailDependents(transaction, failure.task_id());
    return Setback::kFailed;
  });
}

absl::StatusOr<LeaseQueue::Expired> LeaseQueue::Expire() {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Expired> {
    transaction.exec(R"(
      WITH last AS (SELECT checked_at FROM lease_clock FOR UPDATE)
      UPDATE leases SET expires_at = now() + $1 * interval '1 ms'
      WHERE (SELECT checked_at FROM last) < now() - $1 / 2 * interval '1 ms')",
                     pqxx::params{absl::ToDoubleMilliseconds(options_.duration)});
    transaction.exec("UPDATE lease_clock SET checked_at = now()");
    Expired expired;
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
      if (failed) FailDependents(transaction, id);
    }
    return expired;
  });
}

absl::StatusOr<std::map<std::string, int64_t>> LeaseQueue::Depth() {
  using Counts = std::map<std::string, int64_t>;
  return database_.Transact([](Transaction& transaction) -> absl::StatusOr<Counts> {
    Counts counts;
    for (const auto& [state, count] : transaction.query<std::string, int64_t>(R"(
           SELECT 'blocked', count(*) FROM tasks WHERE state = 'blocked' UNION ALL
           SELECT 'ready', count(*) FROM tasks WHERE state = 'ready' UNION ALL
           SELECT 'leased', count(*) FROM tasks WHERE lease_id IS NOT NULL)")) {
      counts[state] = count;
    }
    return counts;
  });
}

}  // namespace erode
