#include "server/store/gauges.h"

#include <array>

#include "server/store/sql.h"

namespace erode {
namespace {

struct Definition {
  const char* name;
  const char* help;
  const char* label;
  // Gives the label's value and the gauge's.
  const char* sql;
};

constexpr auto kDefinitions = std::to_array<Definition>({
    {"erode_queue_tasks", "Unfinished tasks.", "state", R"(
       WITH leased AS (SELECT sweep_id, (SELECT count(*) FROM tasks WHERE lease_id = l.id) FROM leases l),
       parts AS (
         SELECT sweep_id, state, count FROM tallies WHERE state IN ('blocked', 'ready')
         UNION ALL SELECT sweep_id, 'ready', -count FROM leased
         UNION ALL SELECT sweep_id, 'leased', count FROM leased),
       counted AS (
         SELECT CASE WHEN paused AND state <> 'leased' THEN 'paused' ELSE state END AS state, count
         FROM parts JOIN sweeps ON id = sweep_id)
       SELECT state, coalesce(sum(count), 0)
       FROM unnest('{blocked,ready,leased,paused}'::text[]) state LEFT JOIN counted USING (state)
       GROUP BY state)"},
    {"erode_sweeps", "Unfinished sweeps.", "state", R"(
       WITH going AS (
         SELECT (SELECT state FROM sweep_states WHERE sweep_id = t.sweep_id), true AS counted
         FROM tallies t WHERE state IN ('blocked', 'ready') GROUP BY sweep_id)
       SELECT state, count(counted)
       FROM unnest('{planning,running,paused}'::text[]) state LEFT JOIN going USING (state)
       GROUP BY state)"},
    {"erode_workers", "Connected workers, and those found broken in the last day.", "state", R"(
       SELECT 'busy', count(DISTINCT worker_id) FROM leases UNION ALL
       SELECT 'idle', count(*) FROM present_workers w
       WHERE NOT EXISTS (SELECT FROM leases WHERE worker_id = w.id) UNION ALL
       SELECT 'broken', count(*) FROM workers WHERE fault IS NOT NULL)"},
    {"erode_schedule_overdue_seconds", "Since the first firing that started no sweep was due.",
     "schedule", R"(
       SELECT id, CASE WHEN paused THEN 0
                  ELSE greatest(extract(epoch FROM now() - least(first_skipped_at, next_at)), 0) END
       FROM schedules JOIN schedule_states ON schedule_id = id)"},
    {"erode_schedule_drift", "The largest relative change of a headline metric between two sweeps.",
     "schedule", R"(
       SELECT id, drift FROM schedules s, LATERAL (
         SELECT drift FROM firings WHERE schedule_id = s.id AND drift IS NOT NULL
         ORDER BY id DESC LIMIT 1) latest)"},
});

}  // namespace

absl::StatusOr<std::vector<Gauge>> ReadGauges(Database& database) {
  return database.Read([](Transaction& transaction) -> absl::StatusOr<std::vector<Gauge>> {
    std::vector<Gauge> gauges;
    for (const auto& [name, help, label, sql] : kDefinitions) {
      Gauge& gauge = gauges.emplace_back(name, help, label);
      for (const auto& [label_value, value] : transaction.query<std::string, double>(sql)) {
        gauge.samples.push_back({label_value, value});
      }
    }
    return gauges;
  });
}

}  // namespace erode
