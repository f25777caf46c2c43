#include "server/store/sweep_store.h"

#include <google/protobuf/util/time_util.h>

#include "common/sha256.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "server/store/blob_store.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"

namespace erode {
namespace {

// A row for each kind of task, with its counts and what is true of the whole sweep.
constexpr std::string_view kSummary = R"(
  SELECT s.name, s.cancelled_at IS NOT NULL AS was_cancelled, t.*, l.*, counts.*,
         (extract(epoch FROM s.created_at) * 1e6)::bigint AS created_us
  FROM sweeps s,
  LATERAL (SELECT bool_or(kind <> 'plan') AS planned,
                  bool_or(state IN ('blocked', 'ready', 'leased')) AS unfinished,
                  bool_or(state = 'failed') AS any_failed,
                  bool_or(kind = 'plan' AND bad_input) AS rejected,
                  (array_agg(error ORDER BY state <> 'failed', id)
                    FILTER (WHERE kind <> 'run' AND error IS NOT NULL))[1] AS error,
                  (extract(epoch FROM max(ended_at)) * 1e6)::bigint AS ended_us
           FROM tasks WHERE sweep_id = s.id) t,
  LATERAL (SELECT count(*) AS workers, max(activity) AS activity
           FROM leases WHERE sweep_id = s.id AND unfinished) l,
  LATERAL (SELECT kind, count(*) AS total, count(*) FILTER (WHERE reused) AS reused,
                  count(*) FILTER (WHERE state = 'leased') AS running,
                  count(*) FILTER (WHERE state = 'done') AS done,
                  count(*) FILTER (WHERE state = 'failed') AS failed,
                  count(*) FILTER (WHERE state = 'cancelled') AS cancelled
           FROM tasks WHERE sweep_id = s.id GROUP BY kind) counts
  WHERE s.id = $1)";

v1::Sweep::State StateOf(const pqxx::row& summary) {
  if (summary["unfinished"].as<bool>()) {
    return summary["planned"].as<bool>() ? v1::Sweep::STATE_RUNNING : v1::Sweep::STATE_PLANNING;
  }
  if (summary["was_cancelled"].as<bool>()) return v1::Sweep::STATE_CANCELLED;
  if (summary["rejected"].as<bool>()) return v1::Sweep::STATE_REJECTED;
  return summary["any_failed"].as<bool>() ? v1::Sweep::STATE_FAILED : v1::Sweep::STATE_SUCCEEDED;
}

v1::Sweep::Counts CountsOf(const pqxx::result& summary, v1::TaskKind kind) {
  v1::Sweep::Counts counts;
  for (const auto& row : summary) {
    if (row["kind"].view() != KindName(kind)) continue;
    counts.set_total(row["total"].as<int64_t>());
    counts.set_running(row["running"].as<int64_t>());
    counts.set_done(row["done"].as<int64_t>());
    counts.set_reused(row["reused"].as<int64_t>());
    counts.set_failed(row["failed"].as<int64_t>());
    counts.set_cancelled(row["cancelled"].as<int64_t>());
  }
  return counts;
}

absl::StatusOr<v1::Sweep> SummarizeIn(Transaction& transaction, int64_t id) {
  using google::protobuf::util::TimeUtil;
  const pqxx::result rows = transaction.exec(kSummary, pqxx::params{id});
  if (rows.empty()) return NoSuch("sweep", id);
  const pqxx::row row(rows.front());
  v1::Sweep sweep;
  sweep.set_id(id);
  sweep.set_name(row["name"].view());
  sweep.set_state(StateOf(row));
  sweep.set_error(row["error"].view());
  sweep.set_workers(row["workers"].as<int>());
  sweep.set_activity(row["activity"].view());
  *sweep.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(row["created_us"].as<int64_t>());
  if (!row["unfinished"].as<bool>()) {
    *sweep.mutable_end_time() = TimeUtil::MicrosecondsToTimestamp(row["ended_us"].as<int64_t>());
  }
  *sweep.mutable_runs() = CountsOf(rows, v1::TASK_KIND_RUN);
  *sweep.mutable_trainings() = CountsOf(rows, v1::TASK_KIND_TRAIN);
  for (const auto& [run_id, message] : transaction.query<int64_t, std::string>(
           "SELECT id, error FROM tasks WHERE sweep_id = $1 AND error IS NOT NULL AND kind = 'run'"
           " ORDER BY id LIMIT 10",
           pqxx::params{id})) {
    v1::Sweep::RunError& error = *sweep.add_run_errors();
    error.set_run_id(run_id);
    error.set_message(message);
  }
  return sweep;
}

// The sweep that `request` repeats or joins, or 0.
absl::StatusOr<int64_t> FindEarlier(Transaction& transaction, const std::string& owner,
                                    const v1::SubmitSweepRequest& request,
                                    const std::string& digest) {
  const pqxx::result repeated =
      transaction.exec("SELECT id, digest FROM sweeps WHERE owner = $1 AND request_id = $2",
                       pqxx::params{owner, Printable(request.request_id())});
  if (!repeated.empty()) {
    if (repeated[0][1].view() == digest) return repeated[0][0].as<int64_t>();
    return absl::AlreadyExistsError(absl::StrCat("request id ", Quoted(request.request_id()),
                                                 " was used for a different sweep"));
  }
  if (!request.join_unfinished()) return 0;
  return transaction.query_value<int64_t>(R"(
    SELECT coalesce(max(id), 0) FROM sweeps s WHERE owner = $1 AND digest = $2 AND EXISTS (
      SELECT FROM tasks WHERE sweep_id = s.id AND state IN ('blocked', 'ready', 'leased')))",
                                          pqxx::params{owner, digest});
}

}  // namespace

absl::StatusOr<v1::Sweep> SweepStore::Submit(const std::string& owner,
                                             const v1::SubmitSweepRequest& request) {
  const std::string spec = request.spec().SerializeAsString();
  const std::string digest =
      Sha256Hex(absl::StrCat(CanonicalText(request.spec()), request.dry_run(), request.no_reuse()));
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Sweep> {
    transaction.exec("SELECT pg_advisory_xact_lock(hashtext('submit ' || $1))",
                     pqxx::params{owner});
    ERODE_ASSIGN_OR_RETURN(int64_t id, FindEarlier(transaction, owner, request, digest));
    if (id == 0) {
      id = transaction.query_value<int64_t>(
          "INSERT INTO sweeps (owner, request_id, name, spec, digest, reuse, dry_run)"
          " VALUES ($1, nullif($2, ''), $3, $4, $5, $6, $7) RETURNING id",
          pqxx::params{owner, Printable(request.request_id()), request.spec().name(), Bytea(spec),
                       digest, !request.no_reuse(), request.dry_run()});
      ERODE_RETURN_IF_ERROR(AttachBlobs(transaction, id, UploadsOf(request.spec())));
      transaction.exec("INSERT INTO tasks (sweep_id, kind, state) VALUES ($1, 'plan', 'ready')",
                       pqxx::params{id});
    }
    return SummarizeIn(transaction, id);
  });
}

absl::StatusOr<v1::Sweep> SweepStore::Summarize(int64_t id) {
  return database_.Transact([&](Transaction& transaction) { return SummarizeIn(transaction, id); });
}

absl::StatusOr<v1::GetSweepResponse> SweepStore::Get(int64_t id) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::GetSweepResponse> {
    v1::GetSweepResponse response;
    ERODE_ASSIGN_OR_RETURN(*response.mutable_sweep(), SummarizeIn(transaction, id));
    ERODE_RETURN_IF_ERROR(MergeStored(
        transaction.query_value<pqxx::bytes>("SELECT spec FROM sweeps WHERE id = $1", {id}),
        *response.mutable_spec()));
    for (const pqxx::bytes& report : QueryColumn<pqxx::bytes>(
             transaction,
             "SELECT report FROM tasks WHERE sweep_id = $1 AND report IS NOT NULL ORDER BY id",
             {id})) {
      ERODE_RETURN_IF_ERROR(MergeStored(report, *response.mutable_plan()));
    }
    return response;
  });
}

absl::StatusOr<std::vector<v1::Sweep>> SweepStore::List(int64_t before, int limit) {
  using Sweeps = std::vector<v1::Sweep>;
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<Sweeps> {
    Sweeps sweeps;
    for (const int64_t id : QueryColumn<int64_t>(
             transaction,
             "SELECT id FROM sweeps WHERE id < $1 AND NOT dry_run ORDER BY id DESC LIMIT $2",
             {before, limit})) {
      ERODE_ASSIGN_OR_RETURN(sweeps.emplace_back(), SummarizeIn(transaction, id));
    }
    return sweeps;
  });
}

absl::StatusOr<v1::Sweep> SweepStore::Cancel(int64_t id) {
  return database_.Transact([&](Transaction& transaction) {
    // Recording a plan takes this lock too, so no new task can escape.
    transaction.exec("SELECT FROM sweeps WHERE id = $1 FOR NO KEY UPDATE", pqxx::params{id});
    transaction.exec(R"(
      WITH stopped AS (
        UPDATE tasks SET state = 'cancelled', lease_id = NULL, ended_at = now()
        WHERE sweep_id = $1 AND state IN ('blocked', 'ready', 'leased') RETURNING 1)
      UPDATE sweeps SET cancelled_at = now() WHERE id = $1 AND EXISTS (SELECT FROM stopped))",
                     pqxx::params{id});
    DropStatesOfEndedTasks(transaction);
    return SummarizeIn(transaction, id);
  });
}

absl::Status SweepStore::DeleteOldDryRuns() {
  return database_.Transact([](Transaction& transaction) {
    transaction.exec("DELETE FROM sweeps WHERE dry_run AND created_at < now() - interval '1 hour'");
    return absl::OkStatus();
  });
}

}  // namespace erode
