#include "server/store/plan_recorder.h"

#include <set>

#include <absl/container/flat_hash_map.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "server/store/blob_store.h"
#include "server/store/outcome_recorder.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// Result ids by key.
using KnownResults = absl::flat_hash_map<std::string, int64_t>;

struct Target {
  int64_t sweep_id;
  std::string owner;
  bool reuse;
  bool dry_run;
};

absl::Status CheckPlan(const v1::Plan& plan) {
  for (int i = 0; i < plan.tasks_size(); ++i) {
    if (KindName(plan.tasks(i).kind()).empty()) return BadInput("task ", i, " is of no known kind");
    for (const int prerequisite : plan.tasks(i).prerequisites()) {
      if (prerequisite >= 0 && prerequisite < i) continue;
      return BadInput("task ", i, " needs task ", prerequisite, ", which does not come before it");
    }
  }
  return absl::OkStatus();
}

KnownResults FindResults(Transaction& transaction, const std::string& owner, const v1::Plan& plan) {
  std::vector<std::string_view> keys;
  for (const v1::NewTask& task : plan.tasks()) {
    for (const v1::NewTask::Slot& slot : task.results()) keys.push_back(slot.key());
  }
  KnownResults known;
  for (const auto& [key, id] : transaction.query<std::string, int64_t>(
           "SELECT key, min(id) FROM results JOIN unnest($2::text[]) AS key USING (key)"
           " WHERE owner = $1 GROUP BY key",
           pqxx::params{transaction, owner, keys})) {
    known.emplace(key, id);
  }
  return known;
}

bool IsReused(const v1::NewTask& task, const KnownResults& known) {
  return !task.results().empty() && std::ranges::all_of(task.results(), [&](const auto& slot) {
    return known.contains(slot.key());
  });
}

std::set<int> PrerequisitesOf(const v1::NewTask& task) {
  return {task.prerequisites().begin(), task.prerequisites().end()};
}

void CopyTasks(Transaction& transaction, const Target& target, const v1::Plan& plan,
               const std::vector<int64_t>& ids, const KnownResults& known) {
  auto rows = pqxx::stream_to::table(
      transaction, {"tasks"},
      {"id", "sweep_id", "kind", "state", "payload", "axes", "evaluations", "result_keys",
       "results_version", "device_kind", "model_key", "group_key", "waiting_for", "reused"});
  for (int i = 0; i < plan.tasks_size(); ++i) {
    const v1::NewTask& task = plan.tasks(i);
    const bool reused = IsReused(task, known);
    const auto waiting_for = std::ranges::count_if(
        PrerequisitesOf(task), [&](int earlier) { return !IsReused(plan.tasks(earlier), known); });
    std::string_view state = waiting_for > 0 ? "blocked" : "ready";
    if (reused) state = "done";
    if (target.dry_run) state = task.kind() == v1::TASK_KIND_PLAN ? "ready" : "skipped";

    auto axes = nlohmann::json::object();
    for (const auto& [name, value] : task.axes()) axes[name] = value;
    std::vector<std::string_view> evaluations;
    std::vector<std::string_view> keys;
    for (const v1::NewTask::Slot& slot : task.results()) {
      evaluations.push_back(slot.evaluation());
      keys.push_back(slot.key());
    }
    rows.write_values(ids[i], target.sweep_id, KindName(task.kind()), state, Bytea(task.payload()),
                      axes.dump(), evaluations, keys, plan.results_version(), plan.device_kind(),
                      task.model_key(), task.group_key(), waiting_for, reused);
  }
  rows.complete();
}

void CopyLinks(Transaction& transaction, const v1::Plan& plan, const std::vector<int64_t>& ids,
               const KnownResults& known) {
  auto prerequisites = pqxx::stream_to::table(transaction, {"prerequisites"});
  for (int i = 0; i < plan.tasks_size(); ++i) {
    for (const int earlier : PrerequisitesOf(plan.tasks(i))) {
      prerequisites.write_values(ids[i], ids[earlier]);
    }
  }
  prerequisites.complete();

  auto links = pqxx::stream_to::table(transaction, {"task_results"});
  for (int i = 0; i < plan.tasks_size(); ++i) {
    for (int position = 0; position < plan.tasks(i).results_size(); ++position) {
      const auto result = known.find(plan.tasks(i).results(position).key());
      if (result != known.end()) links.write_values(ids[i], position, result->second);
    }
  }
  links.complete();
}

}  // namespace

absl::StatusOr<int64_t> RecordPlan(Database& database, int64_t task_id, const v1::Plan& plan) {
  ERODE_RETURN_IF_ERROR(CheckPlan(plan));
  const std::string report = plan.report().SerializeAsString();
  return database.Transact([&](Transaction& transaction) -> absl::StatusOr<int64_t> {
    // Cancelling takes this lock too, so it sees the new tasks or prevents them.
    const pqxx::result sweeps = transaction.exec(
        "SELECT s.id, owner, reuse, dry_run FROM sweeps s JOIN tasks t ON t.sweep_id = s.id"
        " WHERE t.id = $1 AND kind = 'plan' FOR NO KEY UPDATE OF s",
        pqxx::params{task_id});
    if (sweeps.empty()) return NoSuch("plan task", task_id);
    const auto target =
        std::make_from_tuple<Target>(sweeps.one_row().as<int64_t, std::string, bool, bool>());
    const pqxx::result finished = transaction.exec(
        "UPDATE tasks SET state = 'done', lease_id = NULL, error = NULL, ended_at = now(),"
        " report = $2 WHERE id = $1 AND state IN ('ready', 'leased')",
        pqxx::params{task_id, Bytea(report)});
    if (finished.affected_rows() == 0) return 0;

    ERODE_RETURN_IF_ERROR(
        AttachBlobs(transaction, target.sweep_id, {plan.blobs().begin(), plan.blobs().end()}));
    const KnownResults known =
        target.reuse ? FindResults(transaction, target.owner, plan) : KnownResults();
    const std::vector<int64_t> ids = ReserveIds(transaction, "tasks", plan.tasks_size());
    CopyTasks(transaction, target, plan, ids, known);
    CopyLinks(transaction, plan, ids, known);
    UnblockDependents(transaction, {task_id});
    if (target.dry_run) return 0;
    return std::ranges::count_if(plan.tasks(), [&](const auto& task) {
      return task.kind() == v1::TASK_KIND_RUN && IsReused(task, known);
    });
  });
}

}  // namespace erode
