#include "server/store/plan_recorder.h"

#include <set>

#include <absl/container/flat_hash_map.h>

#include "common/spec/check.h"
#include "common/status.h"
#include "server/store/axes.h"
#include "server/store/blob_store.h"
#include "server/store/lease_queue.h"
#include "server/store/outcome_recorder.h"
#include "server/store/sql.h"
#include "server/store/sweep_deletion.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

// The sweep of a plan task.
struct Target {
  int64_t sweep_id;
  std::string owner;
  bool reuse;
  bool dry_run;
  // The task plans an extension.
  bool extending;
};

// Where a task of the plan stands in the queue.
struct Place {
  int64_t id = 0;
  // The sweep had it before this extension.
  bool existed = false;
  bool done = false;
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

std::vector<std::string_view> KeysOf(const v1::NewTask& task) {
  std::vector<std::string_view> keys;
  for (const v1::NewTask::Slot& slot : task.results()) keys.push_back(slot.key());
  return keys;
}

std::set<int> PrerequisitesOf(const v1::NewTask& task) {
  return {task.prerequisites().begin(), task.prerequisites().end()};
}

// Queues the tasks of one plan.
class PlanWriter {
 public:
  PlanWriter(Transaction& transaction, Target target, const v1::Plan& plan)
      : transaction_(transaction),
        target_(std::move(target)),
        plan_(plan),
        places_(plan.tasks_size()) {}

  // Returns the number of runs that were reused whole.
  absl::StatusOr<int64_t> Write(int64_t plan_task_id) {
    ERODE_RETURN_IF_ERROR(AttachBlobs(transaction_, target_.sweep_id, target_.owner,
                                      {plan_.blobs().begin(), plan_.blobs().end()}));
    if (target_.extending) ERODE_RETURN_IF_ERROR(FindExisting());
    if (target_.reuse) FindResults();
    const std::vector<int64_t> ids = QueryColumn<int64_t>(
        transaction_, "SELECT nextval('tasks_id_seq') FROM generate_series(1, $1) ORDER BY 1",
        {std::ranges::count(places_, false, &Place::existed)});
    int64_t reused = 0;
    for (int i = 0, next = 0; i < plan_.tasks_size(); ++i) {
      if (places_[i].existed) continue;
      places_[i] = {.id = ids[next++], .done = IsReused(plan_.tasks(i))};
      reused += places_[i].done && plan_.tasks(i).kind() == v1::TASK_KIND_RUN;
    }
    CopyTasks();
    CopyLinks();
    if (target_.extending) JoinExisting(plan_task_id, ids);
    return target_.dry_run ? 0 : reused;
  }

 private:
  // A task is the same as one with the same axes, and must then have the same results.
  absl::Status FindExisting() {
    absl::flat_hash_map<std::pair<std::string, std::string>, int> positions;
    double runs = 0;
    bool changed = false;
    for (int i = 0; i < plan_.tasks_size(); ++i) {
      const v1::NewTask& task = plan_.tasks(i);
      if (task.kind() == v1::TASK_KIND_PLAN) continue;
      positions[{std::string(KindName(task.kind())), AxesText(task.axes())}] = i;
      runs += task.kind() == v1::TASK_KIND_RUN;
    }
    for (const auto& [id, kind, axes, keys] :
         transaction_.stream<int64_t, std::string, std::string_view, std::vector<std::string>>(
             absl::StrCat("SELECT id, kind, axes, result_keys FROM tasks WHERE sweep_id = ",
                          target_.sweep_id))) {
      const auto found = positions.find({kind, AxesText(ParseAxes(axes))});
      if (found == positions.end()) {
        runs += kind == "run";
        continue;
      }
      places_[found->second] = {.id = id, .existed = true};
      changed |= !std::ranges::equal(keys, KeysOf(plan_.tasks(found->second)));
    }
    if (changed) {
      return BadInput("the model, the inputs or erode's results version is not what it was when ",
                      "the sweep was planned, so new runs would not compare; start a new sweep");
    }
    LockExistingPrerequisites();
    return CheckRunCount(runs);
  }

  // Those that are not done cannot then finish without seeing the new tasks that wait for them.
  void LockExistingPrerequisites() {
    absl::flat_hash_map<int64_t, Place*> needed;
    std::vector<int64_t> ids;
    for (const v1::NewTask& task : plan_.tasks()) {
      for (const int earlier : task.prerequisites()) {
        Place& place = places_[earlier];
        if (place.existed && needed.emplace(place.id, &place).second) ids.push_back(place.id);
      }
    }
    for (const auto& [id, state] : transaction_.query<int64_t, std::string_view>(
             "SELECT id, state FROM tasks WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE",
             pqxx::params{ids})) {
      needed[id]->done = state == "done";
      if (state == "failed" || state == "cancelled") failed_prerequisites_.push_back(id);
    }
  }

  void JoinExisting(int64_t plan_task_id, const std::vector<int64_t>& ids) {
    transaction_.exec(
        "UPDATE tasks SET spec = (SELECT spec FROM tasks WHERE id = $1)"
        " WHERE id = ANY($2) AND kind = 'plan'",
        pqxx::params{plan_task_id, ids});
    FailDependents(transaction_, failed_prerequisites_);
  }

  void FindResults() {
    std::vector<std::string_view> keys;
    for (const v1::NewTask& task : plan_.tasks())
      std::ranges::copy(KeysOf(task), back_inserter(keys));
    HoldResults(transaction_, target_.owner);
    for (const auto& [key, id] : transaction_.query<std::string, int64_t>(
             "SELECT key, min(id) FROM results JOIN unnest($2::text[]) AS key USING (key)"
             " WHERE owner = $1 GROUP BY key",
             pqxx::params{transaction_, target_.owner, keys})) {
      known_.emplace(key, id);
    }
  }

  bool IsReused(const v1::NewTask& task) const {
    return !task.results().empty() && std::ranges::all_of(task.results(), [&](const auto& slot) {
      return known_.contains(slot.key());
    });
  }

  void CopyTasks() {
    auto rows =
        pqxx::stream_to::table(transaction_, {"tasks"},
                               {"id", "sweep_id", "kind", "state", "payload", "axes", "evaluations",
                                "result_keys", "results_version", "device_kind", "model_key",
                                "group_key", "waiting_for", "reused", "memory_bytes"});
    for (int i = 0; i < plan_.tasks_size(); ++i) {
      if (places_[i].existed) continue;
      const v1::NewTask& task = plan_.tasks(i);
      const bool reused = places_[i].done;
      const auto waiting_for = std::ranges::count_if(
          PrerequisitesOf(task), [&](int earlier) { return !places_[earlier].done; });
      std::string_view state = waiting_for > 0 ? "blocked" : "ready";
      if (reused) state = "done";
      if (target_.dry_run) state = task.kind() == v1::TASK_KIND_PLAN ? "ready" : "skipped";

      std::vector<std::string_view> evaluations;
      for (const v1::NewTask::Slot& slot : task.results()) evaluations.push_back(slot.evaluation());
      rows.write_values(places_[i].id, target_.sweep_id, KindName(task.kind()), state,
                        Bytea(task.payload()), AxesText(task.axes()), evaluations, KeysOf(task),
                        plan_.results_version(), plan_.device_kind(), task.model_key(),
                        task.group_key(), waiting_for, reused, task.memory_bytes());
    }
    rows.complete();
  }

  void CopyLinks() {
    auto prerequisites = pqxx::stream_to::table(transaction_, {"prerequisites"});
    for (int i = 0; i < plan_.tasks_size(); ++i) {
      if (places_[i].existed) continue;
      for (const int earlier : PrerequisitesOf(plan_.tasks(i))) {
        prerequisites.write_values(places_[i].id, places_[earlier].id);
      }
    }
    prerequisites.complete();

    auto links = pqxx::stream_to::table(transaction_, {"task_results"});
    for (int i = 0; i < plan_.tasks_size(); ++i) {
      if (places_[i].existed) continue;
      for (int position = 0; position < plan_.tasks(i).results_size(); ++position) {
        const auto result = known_.find(plan_.tasks(i).results(position).key());
        if (result != known_.end()) links.write_values(places_[i].id, position, result->second);
      }
    }
    links.complete();
  }

  Transaction& transaction_;
  const Target target_;
  const v1::Plan& plan_;
  // By position in the plan.
  std::vector<Place> places_;
  // The ids of the owner's results, by key.
  absl::flat_hash_map<std::string, int64_t> known_;
  std::vector<int64_t> failed_prerequisites_;
};

}  // namespace

absl::StatusOr<int64_t> RecordPlan(Database& database, int64_t task_id, const v1::Plan& plan) {
  ERODE_RETURN_IF_ERROR(CheckPlan(plan));
  const std::string report = plan.report().SerializeAsString();
  return database.Transact([&](Transaction& transaction) -> absl::StatusOr<int64_t> {
    // There may be millions of rows to go through between statements.
    transaction.exec("SET LOCAL idle_in_transaction_session_timeout = '60s'");
    // Cancelling takes this lock too, so it sees the new tasks or prevents them.
    const pqxx::result sweeps = transaction.exec(
        "SELECT s.id, owner, reuse, dry_run, t.spec IS NOT NULL"
        " FROM sweeps s JOIN tasks t ON t.sweep_id = s.id"
        " WHERE t.id = $1 AND kind = 'plan' FOR NO KEY UPDATE OF s",
        pqxx::params{task_id});
    if (sweeps.empty()) return NoSuch("plan task", task_id);
    const auto target =
        std::make_from_tuple<Target>(sweeps.one_row().as<int64_t, std::string, bool, bool, bool>());
    const pqxx::result finished = transaction.exec(
        "UPDATE tasks SET state = 'done', lease_id = NULL, error = NULL, ended_at = now(),"
        " report = $2 WHERE id = $1 AND state IN ('ready', 'leased')",
        pqxx::params{task_id, Bytea(report)});
    if (finished.affected_rows() == 0) return 0;
    ERODE_ASSIGN_OR_RETURN(const int64_t reused,
                           PlanWriter(transaction, target, plan).Write(task_id));
    UnblockDependents(transaction, {task_id});
    JudgeWorkers(transaction, {task_id});
    return reused;
  });
}

}  // namespace erode
