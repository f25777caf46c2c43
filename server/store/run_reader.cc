#include "server/store/run_reader.h"

#include <absl/container/flat_hash_map.h>

#include "common/status.h"
#include "server/caller.h"
#include "server/store/axes.h"
#include "server/store/sql.h"

namespace erode {
namespace {

using Detail = RunReader::Detail;
using Runs = std::vector<v1::Run>;

// Pages grow or shrink to hold about this much, which is under gRPC's default message limit.
constexpr size_t kPageBytes = 1 << 20;
constexpr size_t kAll = SIZE_MAX;

v1::Run::State StateOf(std::string_view state) {
  if (state == "leased") return v1::Run::STATE_RUNNING;
  if (state == "done") return v1::Run::STATE_DONE;
  if (state == "failed") return v1::Run::STATE_FAILED;
  if (state == "cancelled") return v1::Run::STATE_CANCELLED;
  return state == "skipped" ? v1::Run::STATE_SKIPPED : v1::Run::STATE_WAITING;
}

// Adds their results to the runs that are done, or would be reused in a dry run.
absl::Status ReadResults(Transaction& transaction, const Detail& detail, Runs& runs) {
  absl::flat_hash_map<int64_t, v1::Run*> by_id;
  std::vector<int64_t> ids;
  for (v1::Run& run : runs) {
    if (run.state() == v1::Run::STATE_DONE || run.reused())
      by_id[ids.emplace_back(run.id())] = &run;
  }
  if (ids.empty()) return absl::OkStatus();
  for (const auto& [id, evaluation, reason, blob, tables] :
       transaction
           .query<int64_t, std::string_view, std::string_view, std::string_view, pqxx::bytes>(
               R"(SELECT t.id, t.evaluations[position + 1], undefined_reason, coalesce(blob, ''),
                     CASE WHEN $2 THEN tables ELSE '' END
              FROM task_results JOIN tasks t ON t.id = task_id JOIN results r ON r.id = result_id
              WHERE task_id = ANY($1) ORDER BY task_id, position)",
               pqxx::params{ids, detail.tables})) {
    v1::Result& result = *by_id[id]->add_results();
    result.set_evaluation(evaluation);
    result.set_undefined_reason(reason);
    result.set_blob(blob);
    ERODE_RETURN_IF_ERROR(MergeStored(tables, result));
  }
  for (const auto& [id, position, scope, name, value, direction, floor, headline, personal,
                    reason] :
       transaction.query<int64_t, int, std::string_view, std::string_view, double, int,
                         std::optional<double>, bool, bool, std::string_view>(
           R"(SELECT task_id, t.position, scope, name, value, direction, floor, headline, personal,
                     undefined_reason
              FROM task_results t JOIN metrics m USING (result_id)
              WHERE task_id = ANY($1) AND ($2 OR NOT personal) AND (headline OR NOT $3)
              ORDER BY task_id, t.position, m.position)",
           pqxx::params{ids, detail.private_parts, detail.headlines_only})) {
    v1::Metric& metric = *by_id[id]->mutable_results(position)->add_metrics();
    metric.set_scope(scope);
    metric.set_name(name);
    metric.set_value(value);
    metric.set_direction(static_cast<v1::Metric::Direction>(direction));
    if (floor.has_value()) metric.set_floor(*floor);
    metric.set_headline(headline);
    metric.set_personal(personal);
    metric.set_undefined_reason(reason);
  }
  return absl::OkStatus();
}

// Up to `limit` tasks after `after` that meet `condition`, in which $1 stands for `subject`.
absl::StatusOr<Runs> ReadPage(Transaction& transaction, std::string_view condition, int64_t subject,
                              int64_t after, size_t limit, const Detail& detail) {
  Runs runs;
  for (const auto& [id, sweep_id, state, axes, reused, error] :
       transaction.query<int64_t, int64_t, std::string_view, std::string_view, bool,
                         std::string_view>(
           absl::StrCat("SELECT id, sweep_id, state, axes, reused, coalesce(error, '') FROM tasks"
                        " WHERE ",
                        condition, " AND id > $2 ORDER BY id LIMIT $3"),
           pqxx::params{subject, after, limit})) {
    v1::Run& run = runs.emplace_back();
    run.set_id(id);
    run.set_sweep_id(sweep_id);
    run.set_state(StateOf(state));
    run.set_reused(reused);
    run.set_error(detail.private_parts || error.empty() ? error : kWithheld);
    *run.mutable_axes() = ParseAxes(axes);
  }
  ERODE_RETURN_IF_ERROR(ReadResults(transaction, detail, runs));
  return runs;
}

// Stops after `count` runs, which saves looking through the rest of a sweep for more.
absl::Status ReadAll(Database& database, std::string_view condition, int64_t subject, size_t count,
                     const Detail& detail, RunReader::Send send) {
  int64_t after = 0;
  size_t limit = detail.tables ? 1 : 64;
  size_t largest_run = 1;
  while (count > 0) {
    ERODE_ASSIGN_OR_RETURN(Runs runs, database.Read([&](Transaction& transaction) {
      return ReadPage(transaction, condition, subject, after, std::min(limit, count), detail);
    }));
    if (runs.empty()) break;
    count -= runs.size();
    after = runs.back().id();
    for (const v1::Run& run : runs) largest_run = std::max(largest_run, run.ByteSizeLong());
    limit = std::clamp<size_t>(kPageBytes / largest_run, 1, limit * 8);
    // A page can outgrow the estimate, as when unfinished runs came before it.
    for (auto next = runs.begin(); next != runs.end();) {
      const auto end = next + std::min<ptrdiff_t>(limit, runs.end() - next);
      if (!send(Runs(std::move_iterator(next), std::move_iterator(end)))) return absl::OkStatus();
      next = end;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunReader::ReadSweep(int64_t sweep_id, const Detail& detail, Send send) {
  constexpr std::string_view kRuns = "sweep_id = $1 AND kind = 'run'";
  if (!detail.headlines_only) return ReadAll(database_, kRuns, sweep_id, kAll, detail, send);
  const std::string done = absl::StrCat(kRuns, " AND state = 'done'");
  ERODE_ASSIGN_OR_RETURN(const size_t count, database_.Read([&](Transaction& transaction) {
    return absl::StatusOr<size_t>(transaction.query_value<size_t>(
        "SELECT coalesce(sum(count), 0) FROM tallies WHERE " + done, {sweep_id}));
  }));
  return ReadAll(database_, done, sweep_id, count, detail, send);
}

absl::Status RunReader::ReadPrerequisites(int64_t task_id, Send send) {
  return ReadAll(database_, "id IN (SELECT prerequisite_id FROM prerequisites WHERE task_id = $1)",
                 task_id, kAll, {.tables = true}, send);
}

absl::StatusOr<v1::GetRunResponse> RunReader::Get(int64_t run_id) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::GetRunResponse> {
    ERODE_ASSIGN_OR_RETURN(Runs runs, ReadPage(transaction, "id = $1 AND kind = 'run'", run_id,
                                               /*after=*/0, /*limit=*/1, {}));
    if (runs.empty()) return NoSuch("run", run_id);
    v1::GetRunResponse response;
    *response.mutable_run() = std::move(runs.front());
    const auto [payload, owner] =
        transaction
            .exec(
                "SELECT payload, owner FROM tasks t JOIN sweeps s ON s.id = sweep_id"
                " WHERE t.id = $1",
                pqxx::params{run_id})
            .one_row()
            .as<pqxx::bytes, std::string>();
    response.set_payload(AsText(payload));
    response.set_owner(owner);
    return response;
  });
}

}  // namespace erode
