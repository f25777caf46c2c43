#include "server/store/sweep_store.h"

#include <algorithm>

#include "common/sha256.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "server/store/blob_store.h"
#include "server/store/sql.h"
#include "server/store/sweep_summary.h"

namespace erode {
namespace {

// Equal for requests that ask for the same results.
std::string DigestOf(const v1::SubmitSweepRequest& request) {
  return Sha256Hex(absl::StrCat(CanonicalText(request.spec()), request.dry_run(),
                                request.no_reuse(), request.options().device_kind()));
}

void SetOptions(Transaction& transaction, int64_t id, const v1::SweepOptions& options) {
  transaction.exec(
      "UPDATE sweeps SET priority = $2, max_workers = $3, run_limit_ms = $4 WHERE id = $1",
      pqxx::params{
          id, options.priority(), options.max_workers(),
          google::protobuf::util::TimeUtil::DurationToMilliseconds(options.run_time_limit())});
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
      SELECT FROM sweep_states WHERE sweep_id = s.id AND ended_at IS NULL OFFSET 0))",
                                          pqxx::params{owner, digest});
}

// An extension reports again on models that the sweep has, with the layers that it names.
void MergeReport(const v1::PlanReport& report, v1::PlanReport& whole) {
  for (const v1::PlanReport::Model& model : report.models()) {
    const auto known =
        std::ranges::find(*whole.mutable_models(), model.label(), &v1::PlanReport::Model::label);
    if (known == whole.mutable_models()->end()) {
      *whole.add_models() = model;
      continue;
    }
    for (const v1::PlanReport::Layers& layers : model.layers()) {
      if (std::ranges::count(known->layers(), layers.label(), &v1::PlanReport::Layers::label) ==
          0) {
        *known->add_layers() = layers;
      }
    }
  }
}

absl::Status ReadPlans(Transaction& transaction, int64_t id, v1::GetSweepResponse& response) {
  for (const auto& [task_id, report_bytes, extension_spec, state, error] :
       transaction.query<int64_t, pqxx::bytes, std::optional<pqxx::bytes>, std::string_view,
                         std::string_view>(
           R"(SELECT id, coalesce(report, ''), CASE WHEN payload = '' THEN spec END, state,
                     coalesce(error, '')
              FROM tasks WHERE sweep_id = $1 AND kind = 'plan' ORDER BY id)",
           pqxx::params{id})) {
    v1::PlanReport report;
    ERODE_RETURN_IF_ERROR(MergeStored(report_bytes, report));
    MergeReport(report, *response.mutable_plan());
    if (!extension_spec.has_value()) continue;
    v1::GetSweepResponse::Extension& extension = *response.add_extensions();
    extension.set_id(task_id);
    extension.set_planned(state != "ready" && state != "leased");
    extension.set_error(state == "cancelled" ? "the sweep was cancelled" : error);
    ERODE_RETURN_IF_ERROR(MergeStored(*extension_spec, *extension.mutable_spec()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> InsertSweep(Transaction& transaction, const std::string& owner,
                                    const v1::SubmitSweepRequest& request) {
  const std::string spec = request.spec().SerializeAsString();
  const std::string& device_kind = request.options().device_kind();
  const auto id = transaction.query_value<int64_t>(
      "INSERT INTO sweeps (owner, request_id, name, spec, digest, reuse, dry_run, device_kind)"
      " VALUES ($1, nullif($2, ''), $3, $4, $5, $6, $7, $8) RETURNING id",
      pqxx::params{owner, Printable(request.request_id()), request.spec().name(), Bytea(spec),
                   DigestOf(request), !request.no_reuse(), request.dry_run(), device_kind});
  SetOptions(transaction, id, request.options());
  ERODE_RETURN_IF_ERROR(AttachBlobs(transaction, id, owner, UploadsOf(request.spec())));
  transaction.exec(
      "INSERT INTO tasks (sweep_id, kind, state, device_kind)"
      " VALUES ($1, 'plan', 'ready', nullif($2, ''))",
      pqxx::params{id, device_kind});
  return id;
}

absl::StatusOr<v1::Sweep> SweepStore::Submit(const std::string& owner,
                                             const v1::SubmitSweepRequest& request) {
  const std::string digest = DigestOf(request);
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Sweep> {
    transaction.exec("SELECT pg_advisory_xact_lock(hashtext('submit ' || $1))",
                     pqxx::params{owner});
    ERODE_ASSIGN_OR_RETURN(int64_t id, FindEarlier(transaction, owner, request, digest));
    if (id == 0) {
      ERODE_ASSIGN_OR_RETURN(id, InsertSweep(transaction, owner, request));
    } else if (request.join_unfinished() && request.has_options()) {
      SetOptions(transaction, id, request.options());
    }
    return SummarizeSweep(transaction, id);
  });
}

absl::StatusOr<v1::Sweep> SweepStore::Summarize(int64_t id) {
  return database_.Read([&](Transaction& transaction) { return SummarizeSweep(transaction, id); });
}

absl::StatusOr<v1::GetSweepResponse> SweepStore::Get(int64_t id) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::GetSweepResponse> {
    v1::GetSweepResponse response;
    // The plans and the counts must be of one moment.
    transaction.exec("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    ERODE_RETURN_IF_ERROR(ReadPlans(transaction, id, response));
    for (const pqxx::bytes& spec :
         QueryColumn<pqxx::bytes>(transaction, "SELECT spec FROM sweeps WHERE id = $1", {id})) {
      ERODE_RETURN_IF_ERROR(MergeStored(spec, *response.mutable_spec()));
    }
    ERODE_ASSIGN_OR_RETURN(*response.mutable_sweep(), SummarizeSweep(transaction, id));
    return response;
  });
}

absl::StatusOr<std::vector<v1::Sweep>> SweepStore::List(int64_t before, int limit) {
  return database_.Read([&](Transaction& transaction) -> absl::StatusOr<std::vector<v1::Sweep>> {
    return SummarizeSweeps(
        transaction,
        QueryColumn<int64_t>(
            transaction,
            "SELECT id FROM sweeps WHERE id < $1 AND NOT dry_run ORDER BY id DESC LIMIT $2",
            {before, limit}));
  });
}

}  // namespace erode
