#include "server/store/sweep_summary.h"

#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "server/store/lease_queue.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

using Sweeps = std::map<int64_t, v1::Sweep, std::greater<>>;

v1::Sweep SweepOf(const pqxx::row& row) {
  v1::Sweep sweep;
  sweep.set_id(row["id"].as<int64_t>());
  sweep.set_name(row["name"].view());
  sweep.set_owner(row["owner"].view());
  sweep.set_schedule(row["schedule"].view());
  v1::Sweep::State state = v1::Sweep::STATE_UNSPECIFIED;
  v1::Sweep::State_Parse("STATE_" + absl::AsciiStrToUpper(row["state"].view()), &state);
  sweep.set_state(state);
  sweep.set_error(row["error"].view());
  *sweep.mutable_create_time() = TimestampOf(row["created"].as<int64_t>());
  if (row["ended"].is_null()) {
    sweep.set_workers(row["workers"].as<int>());
    sweep.set_activity(row["activity"].view());
  } else {
    *sweep.mutable_end_time() = TimestampOf(row["ended"].as<int64_t>());
  }
  if (const int streak = row["failure_streak"].as<int>();
      state == v1::Sweep::STATE_PAUSED && streak >= kFailuresToPause) {
    sweep.set_obstacle(
        absl::StrCat("it paused itself when ", streak, " tasks in a row had failed"));
  }
  v1::SweepOptions& options = *sweep.mutable_options();
  options.set_priority(row["priority"].as<int>());
  options.set_max_workers(row["max_workers"].as<int>());
  options.set_device_kind(row["device_kind"].view());
  if (const auto limit = row["run_limit_ms"].as<int64_t>(); limit > 0) {
    *options.mutable_run_time_limit() = DurationOf(limit);
  }
  sweep.mutable_runs();
  sweep.mutable_trainings();
  return sweep;
}

void AddCounts(Transaction& transaction, const std::vector<int64_t>& ids, Sweeps& sweeps) {
  for (const auto& [id, kind, state, reused, count] :
       transaction.query<int64_t, std::string_view, std::string_view, bool, int64_t>(
           R"(SELECT sweep_id, kind, state, reused, sum(count) FROM tallies
              WHERE sweep_id = ANY($1) AND kind <> 'plan' GROUP BY 1, 2, 3, 4
              UNION ALL
              SELECT sweep_id, kind, 'leased', false, count FROM leases l, LATERAL (
                SELECT kind, count(*) FROM tasks WHERE lease_id = l.id GROUP BY kind) t
              WHERE sweep_id = ANY($1) AND kind <> 'plan')",
           pqxx::params{ids})) {
    v1::Sweep::Counts& counts =
        kind == "run" ? *sweeps[id].mutable_runs() : *sweeps[id].mutable_trainings();
    if (state == "leased") {
      counts.set_running(counts.running() + count);
      continue;
    }
    counts.set_total(counts.total() + count);
    if (reused) counts.set_reused(counts.reused() + count);
    if (state == "done") counts.set_done(counts.done() + count);
    if (state == "failed") counts.set_failed(counts.failed() + count);
    if (state == "cancelled") counts.set_cancelled(counts.cancelled() + count);
  }
}

void AddRunErrors(Transaction& transaction, const std::vector<int64_t>& ids, Sweeps& sweeps) {
  for (const auto& [id, run_id, message] : transaction.query<int64_t, int64_t, std::string_view>(
           R"(SELECT s.id, t.id, error FROM unnest($1::bigint[]) s (id), LATERAL (
                SELECT id, error FROM tasks
                WHERE sweep_id = s.id AND error IS NOT NULL AND kind = 'run'
                ORDER BY sweep_id, id LIMIT 10) t ORDER BY 1, 2)",
           pqxx::params{ids})) {
    v1::Sweep::RunError& error = *sweeps[id].add_run_errors();
    error.set_run_id(run_id);
    error.set_message(message);
  }
}

std::string Gibibytes(int64_t bytes) {
  return absl::StrFormat("%.3g GiB", static_cast<double>(bytes) / (1 << 30));
}

// Says of each sweep with a lane that no present worker can take why that is. The workers that a
// command starts along with a sweep get a moment to arrive.
void AddObstacles(Transaction& transaction, const std::vector<int64_t>& ids, Sweeps& sweeps) {
  static const std::string sql = absl::StrCat(
      R"(WITH w AS MATERIALIZED (
           SELECT DISTINCT serves, sweep_id, results_version, device_kind, memory_bytes
           FROM present_workers)
         SELECT s.id, coalesce(l.device_kind, ''), l.results_version, l.memory_bytes, offer.*
         FROM lanes l JOIN sweeps s ON s.id = l.sweep_id, LATERAL (
           SELECT count(*), max(w.memory_bytes) FILTER (WHERE )",
      kWorkerSuits, "), bool_or(", kWorkerSuits, " AND ", kWorkerHolds, ") AS taken FROM w WHERE ",
      kWorkerServes, R"() offer
         WHERE s.id = ANY($1) AND taken IS NOT TRUE
           AND (count > 0 OR created_at < now() - interval '5 seconds'))");
  for (const auto& [id, kind, version, needed, workers, largest, taken] :
       transaction.query<int64_t, std::string, std::optional<int>, int64_t, int64_t,
                         std::optional<int64_t>, std::optional<bool>>(sql, pqxx::params{ids})) {
    std::string& obstacle = *sweeps[id].mutable_obstacle();
    if (workers == 0) {
      obstacle = "no worker that could take it is connected";
    } else if (largest.has_value()) {
      obstacle = absl::StrCat("it fits no worker: it needs ", Gibibytes(needed),
                              ", and the largest has ", Gibibytes(*largest));
    } else {
      obstacle = absl::StrCat("it needs a ", kind, " worker",
                              version ? absl::StrCat(" with results version ", *version) : "",
                              ", and none is connected");
    }
  }
}

void LockTallies(Transaction& transaction) {
  transaction.exec("SELECT pg_advisory_xact_lock(hashtext('erode tallies'))");
}

}  // namespace

std::vector<v1::Sweep> SummarizeSweeps(Transaction& transaction, const std::vector<int64_t>& ids) {
  Sweeps sweeps;
  std::vector<int64_t> found;
  std::vector<int64_t> going;
  // States are read first, so that the counts of a sweep that has ended are its last.
  for (const auto& row : transaction.exec(R"(
         SELECT id, name, owner, schedule, priority, max_workers, device_kind, run_limit_ms,
                failure_streak, state, micros(created_at) AS created, micros(ended_at) AS ended, l.*,
                (SELECT error FROM tasks
                 WHERE sweep_id = s.id AND kind <> 'run' AND error IS NOT NULL AND state <> 'skipped'
                 ORDER BY state <> 'failed', id LIMIT 1)
         FROM sweeps s, LATERAL (SELECT * FROM sweep_states WHERE sweep_id = s.id OFFSET 0) st,
              LATERAL (SELECT count(*) AS workers, max(activity) AS activity
                       FROM leases WHERE sweep_id = s.id) l
         WHERE id = ANY($1))",
                                          pqxx::params{ids})) {
    v1::Sweep sweep = SweepOf(pqxx::row(row));
    found.push_back(sweep.id());
    if (!sweep.has_end_time() && sweep.state() != v1::Sweep::STATE_PAUSED)
      going.push_back(sweep.id());
    sweeps[found.back()] = std::move(sweep);
  }
  AddCounts(transaction, found, sweeps);
  AddRunErrors(transaction, found, sweeps);
  if (!going.empty()) AddObstacles(transaction, going, sweeps);
  std::vector<v1::Sweep> ordered;
  for (auto& [id, sweep] : sweeps) ordered.push_back(std::move(sweep));
  return ordered;
}

absl::StatusOr<v1::Sweep> SummarizeSweep(Transaction& transaction, int64_t id) {
  std::vector<v1::Sweep> sweeps = SummarizeSweeps(transaction, {id});
  if (sweeps.empty()) return NoSuch("sweep", id);
  return std::move(sweeps.front());
}

absl::Status FoldTallies(Database& database) {
  return database.Transact([](Transaction& transaction) {
    LockTallies(transaction);
    transaction.exec(R"(
      WITH gone AS (
        DELETE FROM tallies
        WHERE sweep_id = ANY(ARRAY(SELECT DISTINCT sweep_id FROM tallies WHERE NOT folded))
        RETURNING *)
      INSERT INTO tallies SELECT sweep_id, kind, state, reused, sum(count), max(ended_at), true
      FROM gone GROUP BY 1, 2, 3, 4 HAVING sum(count) <> 0)");
    return absl::OkStatus();
  });
}

void DeleteTallies(Transaction& transaction, int64_t sweep_id) {
  LockTallies(transaction);
  transaction.exec("DELETE FROM tallies WHERE sweep_id = $1", pqxx::params{sweep_id});
}

}  // namespace erode
