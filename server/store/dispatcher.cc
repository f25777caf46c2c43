#include "server/store/dispatcher.h"

#include <algorithm>

#include "common/status.h"
#include "server/fair_share.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

// About what a shard's claim, record and release cost the database.
constexpr double kClaimSeconds = 0.005;

// The first task of a shard.
struct Head {
  int64_t id;
  bool alone;
};

std::vector<Lane> OpenLanes(Transaction& transaction, int64_t worker_id) {
  static const std::string sql =
      absl::StrCat(R"(
    WITH held AS MATERIALIZED (
      SELECT sweep_id, (SELECT owner FROM sweeps WHERE id = sweep_id), count(*)
      FROM leases GROUP BY sweep_id)
    SELECT s.id, l.model_key, l.id, priority, max_workers, owner,
           coalesce((SELECT sum(count) FROM held WHERE held.owner = s.owner), 0) / share,
           usage_seconds / share
    FROM lanes l, workers w,
         LATERAL (SELECT * FROM sweeps WHERE id = l.sweep_id OFFSET 0) s JOIN users u ON u.name = owner
    WHERE w.id = $1 AND NOT paused
      AND (max_workers = 0 OR max_workers > coalesce((SELECT count FROM held WHERE sweep_id = s.id), 0))
      AND )",
                   kWorkerServes, " AND ", kWorkerSuits, " AND ", kWorkerHolds);
  std::vector<Lane> lanes;
  for (const auto& row :
       transaction.query<int64_t, std::string, int64_t, int, int, std::string, double, double>(
           sql, pqxx::params{worker_id})) {
    lanes.push_back(std::make_from_tuple<Lane>(row));
  }
  return lanes;
}

// Claims on a sweep with a cap take turns, so that each counts the lease of the one before.
bool LockPlaceUnderCap(Transaction& transaction, const Lane& lane) {
  return !transaction
              .exec("SELECT FROM sweeps WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED",
                    pqxx::params{lane.sweep_id})
              .empty() &&
         transaction.query_value<int64_t>("SELECT count(*) FROM leases WHERE sweep_id = $1",
                                          {lane.sweep_id}) < lane.max_workers;
}

// A task that this worker failed is left for another: one that is at work on the sweep, or for the
// length of a lease, any that is present.
std::optional<Head> LockHead(Transaction& transaction, const Lane& lane, int64_t worker_id,
                             absl::Duration lease) {
  const pqxx::result rows = transaction.exec(
      R"(SELECT id, kind <> 'run' OR expiries > 0 OR failures > 0 FROM tasks
         WHERE state = 'ready' AND sweep_id = $1 AND model_key = $2 AND id >= $3
           AND (failed_on IS DISTINCT FROM $4 OR NOT (
             EXISTS (SELECT FROM leases WHERE sweep_id = $1 AND worker_id <> $4) OR
             failed_at > now() - $5 * interval '1 ms' AND
               EXISTS (SELECT FROM workers WHERE id <> $4 AND fault IS NULL AND present_until > now())))
         ORDER BY sweep_id, model_key, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)",
      pqxx::params{lane.sweep_id, lane.model_key, lane.first_task_id, worker_id,
                   absl::ToInt64Milliseconds(lease)});
  if (rows.empty()) return std::nullopt;
  return Head{rows[0][0].as<int64_t>(), rows[0][1].as<bool>()};
}

int ShardSize(Transaction& transaction, int64_t sweep_id, const LeaseOptions& options) {
  const auto [seconds, workers, unfinished] = transaction
                                                  .exec(R"(SELECT (SELECT avg(seconds) FROM (
                             SELECT seconds FROM tasks
                             WHERE sweep_id = $1 AND seconds IS NOT NULL AND kind = 'run'
                             ORDER BY sweep_id DESC, id DESC LIMIT 16) recent),
                          count(*), (SELECT sum(count) FROM tallies WHERE sweep_id = $1 AND state = 'ready')
                   FROM leases WHERE sweep_id = $1)",
                                                        pqxx::params{sweep_id})
                                                  .one_row()
                                                  .as<std::optional<double>, int64_t, int64_t>();
  if (!seconds.has_value()) return 1;
  const double by_cost = absl::ToDoubleSeconds(options.shard_work) / *seconds;
  // Near the end, a shard is at most half of a worker's share of what remains.
  const double by_share = static_cast<double>(unfinished) / static_cast<double>(2 * (workers + 1));
  // But it lasts long enough for every other worker to have a turn at the database.
  const double by_turns = kClaimSeconds * static_cast<double>(workers) / std::max(*seconds, 1e-6);
  return static_cast<int>(std::clamp<double>(std::min(by_cost, std::max(by_share, by_turns)), 1,
                                             options.max_shard_tasks));
}

// Leases `head` and those of the lane's next `size` - 1 tasks that are in its group.
void LeaseShard(Transaction& transaction, const Lane& lane, const Head& head, int size,
                int64_t worker_id, v1::Lease& lease) {
  for (const auto& [id, kind, payload, wanted, saved_state] :
       transaction
           .query<int64_t, std::string_view, pqxx::bytes, std::vector<int>, std::string_view>(
               R"(WITH next AS (
                SELECT id, group_key, kind = 'run' AND expiries + failures = 0 AS sociable FROM tasks
                WHERE state = 'ready' AND sweep_id = $3 AND model_key = $5 AND id >= $2
                ORDER BY sweep_id, model_key, id LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED),
              leased AS (
                UPDATE tasks SET state = 'leased', lease_id = $1, worker_id = $6
                WHERE id = ANY(ARRAY(
                  SELECT id FROM next WHERE id = $2
                    OR (sociable AND group_key = (SELECT group_key FROM next WHERE id = $2))))
                RETURNING id, kind, payload, cardinality(result_keys) AS slots)
              SELECT id, kind, payload,
                ARRAY(SELECT generate_series(0, slots - 1)
                      EXCEPT SELECT position FROM task_results WHERE task_id = id ORDER BY 1),
                coalesce((SELECT digest FROM saved_states JOIN blobs b ON b.id = blob_id
                          WHERE task_id = leased.id), '')
              FROM leased ORDER BY id)",
               pqxx::params{lease.id(), head.id, lane.sweep_id, size, lane.model_key, worker_id})) {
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

// A lease with its terms, and as yet no tasks.
v1::Lease OpenLease(Transaction& transaction, const Lane& lane, int64_t worker_id,
                    absl::Duration duration) {
  v1::Lease lease;
  lease.set_duration_ms(static_cast<int>(absl::ToInt64Milliseconds(duration)));
  const auto [id, roots, limit_ms] =
      transaction
          .exec(R"(INSERT INTO leases (sweep_id, worker_id, expires_at)
                   VALUES ($1, $2, clock_timestamp() + $3 * interval '1 ms')
                   RETURNING id, (SELECT data_roots FROM users WHERE name = $4),
                             (SELECT run_limit_ms FROM sweeps WHERE id = $1))",
                pqxx::params{lane.sweep_id, worker_id, lease.duration_ms(), lane.owner})
          .one_row()
          .as<int64_t, std::vector<std::string>, int64_t>();
  lease.set_id(id);
  lease.set_owner(lane.owner);
  lease.mutable_data_roots()->Assign(roots.begin(), roots.end());
  if (limit_ms > 0) *lease.mutable_run_time_limit() = DurationOf(limit_ms);
  return lease;
}

absl::Status AddSpec(Transaction& transaction, v1::Lease& lease) {
  const auto [spec, dry_run] = transaction
                                   .exec(
                                       "SELECT coalesce(t.spec, s.spec), dry_run FROM tasks t"
                                       " JOIN sweeps s ON s.id = sweep_id WHERE t.id = $1",
                                       pqxx::params{lease.tasks(0).id()})
                                   .one_row()
                                   .as<pqxx::bytes, bool>();
  lease.set_dry_run(dry_run);
  return MergeStored(spec, *lease.mutable_spec());
}

}  // namespace

absl::StatusOr<v1::ClaimResponse> Dispatcher::Claim(const Caller& caller,
                                                    const v1::ClaimRequest& worker) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::ClaimResponse> {
    ERODE_ASSIGN_OR_RETURN(const int64_t worker_id, RegisterWorker(transaction, caller, worker));
    std::vector<Lane> lanes = OpenLanes(transaction, worker_id);
    RankLanes(lanes, worker.resident_model());
    v1::ClaimResponse response;
    for (const Lane& lane : lanes) {
      if (lane.max_workers > 0 && !LockPlaceUnderCap(transaction, lane)) continue;
      const std::optional<Head> head = LockHead(transaction, lane, worker_id, options_.duration);
      if (!head.has_value()) continue;
      const int size = head->alone ? 1 : ShardSize(transaction, lane.sweep_id, options_);
      v1::Lease& lease = *response.mutable_lease();
      lease = OpenLease(transaction, lane, worker_id, options_.duration);
      LeaseShard(transaction, lane, *head, size, worker_id, lease);
      if (lease.tasks(0).kind() == v1::TASK_KIND_PLAN) {
        ERODE_RETURN_IF_ERROR(AddSpec(transaction, lease));
      }
      return response;
    }
    response.set_sweep_ended(worker.sweep_id() != 0 && HasEnded(transaction, worker.sweep_id()));
    return response;
  });
}

absl::StatusOr<bool> Dispatcher::HasWork() {
  return database_.Read([](Transaction& transaction) -> absl::StatusOr<bool> {
    return transaction.query_value<bool>(
        "SELECT EXISTS (SELECT FROM lanes WHERE NOT (SELECT paused FROM sweeps WHERE id = "
        "sweep_id))");
  });
}

}  // namespace erode
