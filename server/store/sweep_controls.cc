#include "server/store/sweep_controls.h"

#include <algorithm>

#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "server/store/blob_store.h"
#include "server/store/drift.h"
#include "server/store/saved_states.h"
#include "server/store/sql.h"
#include "server/store/sweep_summary.h"

namespace erode {
namespace {

// Recording a plan takes this lock too, so no new task can escape a change.
void LockSweep(Transaction& transaction, int64_t id) {
  transaction.exec("SELECT FROM sweeps WHERE id = $1 FOR NO KEY UPDATE", pqxx::params{id});
}

absl::StatusOr<v1::Sweep> Change(Database& database, int64_t id,
                                 absl::FunctionRef<void(Transaction&)> change) {
  return database.Transact([&](Transaction& transaction) {
    LockSweep(transaction, id);
    change(transaction);
    return SummarizeSweep(transaction, id);
  });
}

void Unpause(Transaction& transaction, int64_t id) {
  transaction.exec("UPDATE sweeps SET paused = false, failure_streak = 0 WHERE id = $1",
                   pqxx::params{id});
}

// Equal for parts of specs that differ only in the folder from which an upload was sent.
template <typename Part>
std::string ContentOf(Part part) {
  VisitMessages(part, [](Message& message, const std::string&) {
    auto* input = google::protobuf::DynamicCastMessage<v1::InputFile>(&message);
    if (input != nullptr && !input->files().empty()) input->clear_path();
    return absl::OkStatus();
  }).IgnoreError();
  return CanonicalText(part);
}

std::string MeasurementOf(v1::SweepSpec spec) {
  spec.clear_name();
  spec.clear_model();
  spec.clear_grid();
  return ContentOf(std::move(spec));
}

std::string RecipeOf(v1::Model model) {
  model.mutable_train()->clear_seeds();
  return ContentOf(std::move(model));
}

// Planning compares the models' files. It could compare trained ones only after training them.
absl::Status CheckComparable(const v1::SweepSpec& earlier, const v1::SweepSpec& spec) {
  if (MeasurementOf(earlier) != MeasurementOf(spec)) {
    return BadInput("evaluate: an extension may change only the models and the grid; start a new ",
                    "sweep, which will reuse this one's results");
  }
  for (int i = 0; i < spec.model_size(); ++i) {
    const v1::Model& model = spec.model(i);
    const auto known = std::ranges::find(earlier.model(), ModelLabel(model), ModelLabel);
    if (model.has_train() && known != earlier.model().end() &&
        RecipeOf(*known) != RecipeOf(model)) {
      return BadInput(ElementPath("model", i), ": the sweep's ", ModelLabel(model),
                      " is trained differently; give this one a label of its own");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckExtensible(Transaction& transaction, const v1::Sweep& sweep,
                             const v1::SweepSpec& spec) {
  const auto [dry_run, cancelled] =
      transaction
          .exec("SELECT dry_run, cancelled_at IS NOT NULL FROM sweeps WHERE id = $1",
                pqxx::params{sweep.id()})
          .one_row()
          .as<bool, bool>();
  const auto refuse = [&](std::string_view reason) {
    return absl::FailedPreconditionError(absl::StrCat("sweep ", sweep.id(), " ", reason));
  };
  if (dry_run) return refuse("is a dry run");
  if (cancelled) return refuse("was cancelled; retry it first");
  if (sweep.state() == v1::Sweep::STATE_PAUSED) return refuse("is paused; resume it first");
  if (sweep.state() == v1::Sweep::STATE_REJECTED) return refuse("was rejected, and has no runs");
  for (const pqxx::bytes& stored : QueryColumn<pqxx::bytes>(transaction, R"(
         SELECT spec FROM sweeps WHERE id = $1 UNION
         SELECT spec FROM tasks
         WHERE sweep_id = $1 AND kind = 'plan' AND spec IS NOT NULL AND state <> 'skipped')",
                                                            {sweep.id()})) {
    v1::SweepSpec earlier;
    ERODE_RETURN_IF_ERROR(MergeStored(stored, earlier));
    ERODE_RETURN_IF_ERROR(CheckComparable(earlier, spec));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Sweep> CancelSweep(Database& database, int64_t id) {
  return Change(database, id, [&](Transaction& transaction) {
    transaction.exec(R"(
      WITH stopped AS (
        UPDATE tasks SET state = 'cancelled', lease_id = NULL, ended_at = now()
        WHERE sweep_id = $1 AND state IN ('blocked', 'ready', 'leased') RETURNING 1)
      UPDATE sweeps SET cancelled_at = now() WHERE id = $1 AND EXISTS (SELECT FROM stopped))",
                     pqxx::params{id});
    DropStatesOfEndedTasks(transaction);
  });
}

absl::StatusOr<v1::Sweep> PauseSweep(Database& database, int64_t id) {
  return Change(database, id, [&](Transaction& transaction) {
    transaction.exec("UPDATE sweeps SET paused = true WHERE id = $1", pqxx::params{id});
  });
}

absl::StatusOr<v1::Sweep> ResumeSweep(Database& database, int64_t id) {
  return Change(database, id, [&](Transaction& transaction) { Unpause(transaction, id); });
}

absl::StatusOr<v1::Sweep> RetrySweep(Database& database, int64_t id) {
  return Change(database, id, [&](Transaction& transaction) {
    const pqxx::result retried = transaction.exec(R"(
      UPDATE tasks SET state = CASE WHEN waiting_for > 0 THEN 'blocked' ELSE 'ready' END,
        failures = 0, expiries = 0, error = NULL, bad_input = false, failed_on = NULL, ended_at = NULL
      WHERE sweep_id = $1 AND state IN ('failed', 'cancelled'))",
                                                  pqxx::params{id});
    transaction.exec("UPDATE sweeps SET cancelled_at = NULL WHERE id = $1", pqxx::params{id});
    Unpause(transaction, id);
    if (retried.affected_rows() > 0) ForgetDrift(transaction, id);
  });
}

absl::StatusOr<v1::ExtendSweepResponse> ExtendSweep(Database& database, int64_t id,
                                                    const v1::SweepSpec& spec) {
  const std::string bytes = spec.SerializeAsString();
  return database.Transact(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ExtendSweepResponse> {
        LockSweep(transaction, id);
        ERODE_ASSIGN_OR_RETURN(const v1::Sweep sweep, SummarizeSweep(transaction, id));
        ERODE_RETURN_IF_ERROR(CheckExtensible(transaction, sweep, spec));
        ERODE_RETURN_IF_ERROR(AttachBlobs(transaction, id, sweep.owner(), UploadsOf(spec)));
        // It goes to the same kind of device as the sweep's other tasks.
        v1::ExtendSweepResponse response;
        response.set_extension_id(transaction.query_value<int64_t>(R"(
      INSERT INTO tasks (sweep_id, kind, state, spec, device_kind) VALUES ($1, 'plan', 'ready', $2, (
        SELECT device_kind FROM tasks WHERE sweep_id = $1 AND device_kind IS NOT NULL
        ORDER BY sweep_id, id LIMIT 1)) RETURNING id)",
                                                                   pqxx::params{id, Bytea(bytes)}));
        Unpause(transaction, id);
        ForgetDrift(transaction, id);
        ERODE_ASSIGN_OR_RETURN(*response.mutable_sweep(), SummarizeSweep(transaction, id));
        return response;
      });
}

}  // namespace erode
