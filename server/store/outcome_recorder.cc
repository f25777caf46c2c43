#include "server/store/outcome_recorder.h"

#include <map>

#include <absl/container/flat_hash_map.h>

#include "common/status.h"
#include "common/text.h"
#include "server/store/blob_store.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

// A result on its way into the database.
struct NewResult {
  int64_t task_id;
  int position;
  std::string owner;
  std::string key;
  const v1::Result* result;
};

void CopyResults(Transaction& transaction, const std::vector<NewResult>& results) {
  const std::vector<int64_t> ids = ReserveIds(transaction, "results", results.size());
  auto rows = pqxx::stream_to::table(transaction, {"results"},
                                     {"id", "owner", "key", "undefined_reason", "tables", "blob"});
  for (size_t i = 0; i < results.size(); ++i) {
    v1::Result tables;
    *tables.mutable_tables() = results[i].result->tables();
    const std::string& blob = results[i].result->blob();
    rows.write_values(
        ids[i], results[i].owner, results[i].key, Printable(results[i].result->undefined_reason()),
        Bytea(tables.SerializeAsString()), blob.empty() ? std::nullopt : std::optional(blob));
  }
  rows.complete();

  auto metrics = pqxx::stream_to::table(transaction, {"metrics"});
  for (size_t i = 0; i < results.size(); ++i) {
    for (int position = 0; const v1::Metric& metric : results[i].result->metrics()) {
      metrics.write_values(ids[i], position++, Printable(metric.scope()), Printable(metric.name()),
                           metric.value(), static_cast<int>(metric.direction()),
                           metric.has_floor() ? std::optional(metric.floor()) : std::nullopt,
                           metric.headline(), metric.personal());
    }
  }
  metrics.complete();

  auto links = pqxx::stream_to::table(transaction, {"task_results"});
  for (size_t i = 0; i < results.size(); ++i) {
    links.write_values(results[i].task_id, results[i].position, ids[i]);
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

}  // namespace

absl::StatusOr<Recorded> RecordOutcomes(Database& database,
                                        const v1::RecordOutcomesRequest& request) {
  absl::flat_hash_map<int64_t, const v1::Outcome*> outcomes;
  std::vector<int64_t> ids;
  std::vector<double> seconds;
  for (const v1::Outcome& outcome : request.outcomes()) {
    if (!outcomes.emplace(outcome.task_id(), &outcome).second) continue;
    const bool credible = outcome.seconds() >= 0 && outcome.seconds() <= 1e9;
    if (!credible) return BadInput("a task's duration must be from 0 to 1e9 seconds");
    ids.push_back(outcome.task_id());
    seconds.push_back(outcome.seconds());
  }
  return database.Transact([&](Transaction& transaction) -> absl::StatusOr<Recorded> {
    // The row locks that this takes decide which of two outcomes of a task wins.
    std::vector<int64_t> finished;
    Recorded recorded;
    bool troubled = false;
    for (const auto& [id, is_run, after_trouble] : transaction.query<int64_t, bool, bool>(
             R"(UPDATE tasks t SET state = 'done', lease_id = NULL, error = NULL, ended_at = now(),
                              seconds = outcome.seconds
           FROM unnest($1::bigint[], $2::float8[]) AS outcome (id, seconds)
           WHERE t.id = outcome.id AND kind <> 'plan' AND state IN ('ready', 'leased')
           RETURNING t.id, kind = 'run', failed_on IS NOT NULL
             OR (SELECT failure_streak > 0 FROM sweeps WHERE id = t.sweep_id)
             OR coalesce((SELECT strikes > 0 FROM workers WHERE id = worker_id), false))",
             pqxx::params{ids, seconds})) {
      finished.push_back(id);
      troubled |= after_trouble;
      if (is_run) recorded.seconds.push_back(outcomes[id]->seconds());
    }
    if (troubled) EndStreaks(transaction, finished);
    if (finished.size() > recorded.seconds.size()) DropStatesOfEndedTasks(transaction);
    std::vector<NewResult> results;
    std::map<std::string, std::vector<std::string>> blobs;
    for (const auto& [id, position, owner, key] :
         transaction.query<int64_t, int, std::string, std::string>(
             R"(SELECT t.id, slot.number - 1, s.owner, slot.key
                FROM tasks t JOIN sweeps s ON s.id = t.sweep_id,
                     unnest(t.result_keys) WITH ORDINALITY AS slot (key, number)
                WHERE t.id = ANY($1) AND NOT EXISTS (
                  SELECT FROM task_results WHERE task_id = t.id AND position = slot.number - 1))",
             pqxx::params{finished})) {
      const auto& given = outcomes[id]->results();
      if (!given.contains(position)) return BadInput("task ", id, " lacks result ", position);
      results.push_back({id, position, owner, key, &given.at(position)});
      if (!given.at(position).blob().empty()) blobs[owner].push_back(given.at(position).blob());
    }
    for (const auto& [owner, digests] : blobs) {
      ERODE_RETURN_IF_ERROR(HoldBlobs(transaction, owner, digests).status());
    }
    CopyResults(transaction, results);
    recorded.unblocked = UnblockDependents(transaction, finished);
    return recorded;
  });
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
