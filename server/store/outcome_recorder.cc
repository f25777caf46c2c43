#include "server/store/outcome_recorder.h"

#include <map>

#include "common/status.h"
#include "common/text.h"
#include "server/store/blob_store.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

// By task id, which is the order in which their rows are locked.
using Outcomes = std::map<int64_t, const v1::Outcome*>;

// Gives a row for each result that a finished task lacks, or else one with position -1. The row
// locks that it takes decide which of two outcomes of a task wins.
constexpr std::string_view kFinishTasks = R"(
  WITH done AS (
    UPDATE tasks t SET state = 'done', lease_id = NULL, error = NULL, ended_at = now(),
                       seconds = outcome.seconds
    FROM unnest($1::bigint[], $2::float8[]) AS outcome (id, seconds)
    WHERE t.id = outcome.id AND kind <> 'plan' AND state IN ('ready', 'leased')
    RETURNING t.id, sweep_id, kind, result_keys, worker_id, failed_on)
  SELECT t.id, kind = 'run',
         failed_on IS NOT NULL OR failure_streak > 0
           OR coalesce((SELECT strikes > 0 FROM workers WHERE id = worker_id), false),
         owner, nextval('results_id_seq'), coalesce(number, 0) - 1, coalesce(key, '')
  FROM done t
  CROSS JOIN LATERAL (SELECT owner, failure_streak FROM sweeps WHERE id = sweep_id OFFSET 0) s
  LEFT JOIN LATERAL (
    SELECT * FROM unnest(result_keys) WITH ORDINALITY AS slot (key, number)
    WHERE number <> ALL(ARRAY(SELECT position + 1 FROM task_results WHERE task_id = t.id))) slots
    ON true
  ORDER BY t.id)";

// A result on its way into the database.
struct NewResult {
  int64_t id;
  int64_t task_id;
  int position;
  std::string owner;
  std::string key;
  const v1::Result* result;
};

void CopyResults(Transaction& transaction, const std::vector<NewResult>& results) {
  auto rows = pqxx::stream_to::table(transaction, {"results"},
                                     {"id", "owner", "key", "undefined_reason", "tables", "blob"});
  for (const NewResult& each : results) {
    v1::Result tables;
    *tables.mutable_tables() = each.result->tables();
    const std::string& blob = each.result->blob();
    rows.write_values(each.id, each.owner, each.key, Printable(each.result->undefined_reason()),
                      Bytea(tables.SerializeAsString()),
                      blob.empty() ? std::nullopt : std::optional(blob));
  }
  rows.complete();

  auto metrics = pqxx::stream_to::table(transaction, {"metrics"});
  for (const NewResult& each : results) {
    for (int position = 0; const v1::Metric& metric : each.result->metrics()) {
      metrics.write_values(each.id, position++, Printable(metric.scope()), Printable(metric.name()),
                           metric.value(), static_cast<int>(metric.direction()),
                           metric.has_floor() ? std::optional(metric.floor()) : std::nullopt,
                           metric.headline(), metric.personal(),
                           Printable(metric.undefined_reason()));
    }
  }
  metrics.complete();

  auto links = pqxx::stream_to::table(transaction, {"task_results"});
  for (const NewResult& each : results) {
    links.write_values(each.task_id, each.position, each.id);
  }
  links.complete();
}

void EndStreaks(Transaction& transaction, const std::vector<int64_t>& done) {
  transaction.exec(R"(
    UPDATE sweeps SET failure_streak = 0
    WHERE id IN (SELECT sweep_id FROM tasks WHERE id = ANY($1)) AND failure_streak > 0
      AND NOT paused)",
                   pqxx::params{done});
  JudgeWorkers(transaction, done);
}

absl::StatusOr<Recorded> Record(Transaction& transaction, const Outcomes& outcomes) {
  std::vector<int64_t> ids;
  std::vector<double> seconds;
  for (const auto& [id, outcome] : outcomes) {
    ids.push_back(id);
    seconds.push_back(outcome->seconds());
  }
  Recorded recorded;
  std::vector<int64_t> finished;
  std::vector<NewResult> results;
  std::map<std::string, std::vector<std::string>> blobs;
  bool any_troubled = false;
  for (const auto& [id, is_run, troubled, owner, result_id, position, key] :
       transaction.query<int64_t, bool, bool, std::string, int64_t, int, std::string>(
           kFinishTasks, pqxx::params{ids, seconds})) {
    if (finished.empty() || finished.back() != id) {
      finished.push_back(id);
      if (is_run) recorded.seconds.push_back(outcomes.at(id)->seconds());
      any_troubled |= troubled;
    }
    if (position < 0) continue;
    const auto& given = outcomes.at(id)->results();
    if (!given.contains(position)) return BadInput("task ", id, " lacks result ", position);
    results.push_back({result_id, id, position, owner, key, &given.at(position)});
    if (!given.at(position).blob().empty()) blobs[owner].push_back(given.at(position).blob());
  }
  if (any_troubled) EndStreaks(transaction, finished);
  if (finished.size() > recorded.seconds.size()) DropStatesOfEndedTasks(transaction);
  for (const auto& [owner, digests] : blobs) {
    ERODE_RETURN_IF_ERROR(HoldBlobs(transaction, owner, digests).status());
  }
  CopyResults(transaction, results);
  recorded.unblocked = UnblockDependents(transaction, finished);
  return recorded;
}

}  // namespace

absl::StatusOr<Recorded> RecordOutcomes(Database& database,
                                        const v1::RecordOutcomesRequest& request) {
  Outcomes outcomes;
  for (const v1::Outcome& outcome : request.outcomes()) {
    const bool credible = outcome.seconds() >= 0 && outcome.seconds() <= 1e9;
    if (!credible) return BadInput("a task's duration must be from 0 to 1e9 seconds");
    outcomes.emplace(outcome.task_id(), &outcome);
  }
  return database.Transact([&](Transaction& transaction) { return Record(transaction, outcomes); });
}

int64_t UnblockDependents(Transaction& transaction, const std::vector<int64_t>& done) {
  // A counter, because two transactions that finish the last two prerequisites cannot see each
  // other's tasks, but do take turns at this row. It goes on counting in a task that has ended,
  // which may be retried.
  return transaction.query_value<int64_t>(R"(
    WITH counted AS (
      UPDATE tasks t SET waiting_for = waiting_for - met.count,
                         state = CASE WHEN waiting_for = met.count AND state = 'blocked' THEN 'ready' ELSE state END
      FROM (SELECT task_id, count(*) FROM prerequisites WHERE prerequisite_id = ANY($1)
            GROUP BY task_id) met
      WHERE t.id = met.task_id AND waiting_for > 0 RETURNING state)
    SELECT count(*) FROM counted WHERE state = 'ready')",
                                          pqxx::params{done});
}

}  // namespace erode
