#include "server/store/drift.h"

#include "common/status.h"
#include "server/store/axes.h"
#include "server/store/sql.h"

namespace erode {
namespace {

constexpr int kRowsPerPage = 2000;

// Means are taken as `numeric`, in which no sum overflows and the order of adding does not matter.
// The sweep before is the latest that has ended with a run done. Undefined runs are left out.
constexpr std::string_view kCompare = R"(
  WITH previous AS (
    SELECT earlier.sweep_id AS id FROM firings this JOIN firings earlier USING (schedule_id)
    WHERE this.sweep_id = $1 AND earlier.id < this.id
      AND (SELECT sum(count) FROM tallies
           WHERE sweep_id = earlier.sweep_id AND kind = 'run' AND state = 'done') > 0
    ORDER BY earlier.id DESC LIMIT 1),
  means AS (
    SELECT axes - 'seed' - 'train_seed' AS axes, evaluations[l.position + 1] AS evaluation, scope,
           name, bool_or(headline) AS headline, min(ARRAY[t.id, l.position, m.position]) AS place,
           avg(value::text::numeric) FILTER (WHERE sweep_id = $1) AS now,
           avg(value::text::numeric) FILTER (WHERE sweep_id <> $1) AS before
    FROM tasks t JOIN task_results l ON task_id = t.id JOIN metrics m USING (result_id)
    WHERE sweep_id = ANY(ARRAY[$1, (SELECT id FROM previous)]) AND kind = 'run' AND state = 'done'
      AND NOT personal AND NOT EXISTS (
        SELECT FROM task_results JOIN results r ON r.id = result_id
        WHERE task_id = t.id AND undefined_reason <> '')
    GROUP BY 1, 2, 3, 4),
  paired AS (SELECT * FROM means WHERE now IS NOT NULL AND before IS NOT NULL),
  stored AS (
    INSERT INTO drift
    SELECT $1, row_number() OVER (ORDER BY place), axes, evaluation, scope, name, headline,
           (SELECT id FROM previous), CASE WHEN abs(before) < 1e-320 THEN 0 ELSE before END,
           CASE WHEN abs(now) < 1e-320 THEN 0 ELSE now END
    FROM paired)
  UPDATE firings SET compared = true, drift = (
    SELECT round(max(CASE WHEN now = before THEN 0
                          WHEN greatest(abs(now), abs(before)) >= 'Infinity' THEN 1
                          ELSE abs(now - before) / greatest(abs(now), abs(before)) END), 20)
    FROM paired WHERE headline)
  WHERE sweep_id = $1)";

absl::Status MeasureDrift(Database& database, int64_t sweep_id) {
  return database.Transact([&](Transaction& transaction) {
    const pqxx::result due = transaction.exec(
        "SELECT FROM firings WHERE sweep_id = $1 AND NOT compared FOR NO KEY UPDATE",
        pqxx::params{sweep_id});
    if (!due.empty() && HasEnded(transaction, sweep_id)) {
      transaction.exec(kCompare, pqxx::params{sweep_id});
    }
    return absl::OkStatus();
  });
}

v1::StreamDriftResponse ReadPage(Transaction& transaction, int64_t sweep_id, int64_t after) {
  v1::StreamDriftResponse page;
  for (const auto& row : transaction.exec(
           "SELECT * FROM drift WHERE sweep_id = $1 AND position > $2 ORDER BY position LIMIT $3",
           pqxx::params{sweep_id, after, kRowsPerPage})) {
    v1::Drift& drift = *page.add_drifts();
    *drift.mutable_axes() = ParseAxes(row["axes"].view());
    drift.set_evaluation(row["evaluation"].view());
    drift.set_scope(row["scope"].view());
    drift.set_metric(row["metric"].view());
    drift.set_previous_sweep_id(row["previous_sweep_id"].as<int64_t>());
    drift.set_previous_value(row["previous_value"].as<double>());
    drift.set_value(row["value"].as<double>());
  }
  return page;
}

}  // namespace

absl::Status MeasureDrifts(Database& database) {
  ERODE_ASSIGN_OR_RETURN(const auto ended, database.Read([](Transaction& transaction) {
    return absl::StatusOr<std::vector<int64_t>>(QueryColumn<int64_t>(transaction, R"(
      SELECT sweep_id FROM firings f WHERE NOT compared AND sweep_id IS NOT NULL
        AND (SELECT ended_at FROM sweep_states WHERE sweep_id = f.sweep_id) IS NOT NULL)",
                                                                     {}));
  }));
  absl::Status status;
  for (const int64_t id : ended) status.Update(MeasureDrift(database, id));
  return status;
}

absl::Status ReadDrift(Database& database, int64_t sweep_id,
                       absl::FunctionRef<bool(const v1::StreamDriftResponse&)> send) {
  ERODE_RETURN_IF_ERROR(MeasureDrift(database, sweep_id));
  for (int64_t after = 0;; after += kRowsPerPage) {
    ERODE_ASSIGN_OR_RETURN(const auto page, database.Read([&](Transaction& transaction) {
      return absl::StatusOr<v1::StreamDriftResponse>(ReadPage(transaction, sweep_id, after));
    }));
    if (page.drifts().empty() || !send(page)) return absl::OkStatus();
  }
}

void ForgetDrift(Transaction& transaction, int64_t sweep_id) {
  const pqxx::result scheduled =
      transaction.exec("UPDATE firings SET compared = false, drift = NULL WHERE sweep_id = $1",
                       pqxx::params{sweep_id});
  if (scheduled.affected_rows() == 0) return;
  transaction.exec("DELETE FROM drift WHERE sweep_id = $1", pqxx::params{sweep_id});
}

}  // namespace erode
