#include "server/store/schedule_store.h"

#include <algorithm>

#include "common/spec/grid.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "server/cron.h"
#include "server/store/blob_store.h"
#include "server/store/sql.h"
#include "server/store/sweep_store.h"
#include "server/store/sweep_summary.h"

namespace erode {
namespace {

constexpr int kMaxSchedules = 100;

// Locks the schedule.
absl::StatusOr<int64_t> Find(Transaction& transaction, const std::string& owner,
                             const std::string& name) {
  const auto ids = QueryColumn<int64_t>(
      transaction, "SELECT id FROM schedules WHERE owner = $1 AND name = $2 FOR NO KEY UPDATE",
      {Printable(owner), Printable(name)});
  if (!ids.empty()) return ids.front();
  return absl::NotFoundError(absl::StrCat(Printable(owner), " has no schedule ", Quoted(name)));
}

// Of all schedules, if `id` is 0.
absl::StatusOr<v1::ListSchedulesResponse> ReadSchedules(Transaction& transaction, int64_t id) {
  v1::ListSchedulesResponse found;
  for (const auto& row : transaction.exec(R"(
         SELECT owner, name, cron, time_zone, fresh_seeds, options, paused, micros(next_at) AS next,
                sweep_id, skipped
         FROM schedules s JOIN schedule_states ON schedule_id = id
         WHERE $1 IN (0::bigint, id) ORDER BY owner, name)",
                                          pqxx::params{id})) {
    v1::Schedule& schedule = *found.add_schedules();
    schedule.set_owner(row["owner"].view());
    schedule.set_name(row["name"].view());
    schedule.set_cron(row["cron"].view());
    schedule.set_time_zone(row["time_zone"].view());
    schedule.set_fresh_seeds(row["fresh_seeds"].as<bool>());
    ERODE_RETURN_IF_ERROR(
        MergeStored(row["options"].as<pqxx::bytes>(), *schedule.mutable_options()));
    schedule.set_paused(row["paused"].as<bool>());
    schedule.set_skipped(row["skipped"].as<int>());
    if (!schedule.paused()) *schedule.mutable_next_time() = TimestampOf(row["next"].as<int64_t>());
    for (v1::Sweep& sweep : SummarizeSweeps(transaction, {row["sweep_id"].as<int64_t>(0)})) {
      *schedule.mutable_latest_sweep() = std::move(sweep);
    }
  }
  return found;
}

absl::StatusOr<v1::Schedule> ReadSchedule(Transaction& transaction, int64_t id) {
  ERODE_ASSIGN_OR_RETURN(const auto found, ReadSchedules(transaction, id));
  return found.schedules(0);
}

// Sets the schedule's next time to the first after now.
absl::Status Advance(Transaction& transaction, int64_t id) {
  const auto [expression, zone, now] =
      transaction
          .exec("SELECT cron, time_zone, micros(now()) FROM schedules WHERE id = $1",
                pqxx::params{id})
          .one_row()
          .as<std::string, std::string, int64_t>();
  ERODE_ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(expression, zone));
  transaction.exec("UPDATE schedules SET next_at = to_timestamp($2) WHERE id = $1",
                   pqxx::params{id, absl::ToUnixSeconds(cron.Next(absl::FromUnixMicros(now)))});
  return absl::OkStatus();
}

// Each firing's seeds lie just past those of the one before.
void MoveSeeds(int64_t firings, v1::Grid& grid) {
  const std::vector<uint32_t> seeds = SeedsOf(grid.seeds());
  const auto [least, most] = std::ranges::minmax(seeds);
  const auto shift = static_cast<uint32_t>(firings * (int64_t{most} - least + 1));
  grid.clear_seeds();
  for (const uint32_t seed : seeds) grid.mutable_seeds()->add_values(seed + shift);
}

// The schedule's sweep that has not ended, or 0.
int64_t UnfinishedSweep(Transaction& transaction, int64_t id) {
  const auto latest = transaction.query_value<int64_t>(
      "SELECT coalesce(sweep_id, 0) FROM schedule_states WHERE schedule_id = $1", {id});
  return HasEnded(transaction, latest) ? 0 : latest;
}

absl::StatusOr<int64_t> StartSweep(Transaction& transaction, int64_t id) {
  const auto [owner, name, spec, options, fresh_seeds, earlier] =
      transaction
          .exec(
              "UPDATE schedules SET started = started + 1 WHERE id = $1"
              " RETURNING owner, name, spec, options, fresh_seeds, started - 1",
              pqxx::params{id})
          .one_row()
          .as<std::string, std::string, pqxx::bytes, pqxx::bytes, bool, int64_t>();
  v1::SubmitSweepRequest request;
  request.set_no_reuse(true);
  ERODE_RETURN_IF_ERROR(MergeStored(spec, *request.mutable_spec()));
  ERODE_RETURN_IF_ERROR(MergeStored(options, *request.mutable_options()));
  if (fresh_seeds) MoveSeeds(earlier, *request.mutable_spec()->mutable_grid());
  ERODE_ASSIGN_OR_RETURN(const int64_t sweep_id, InsertSweep(transaction, owner, request));
  transaction.exec("UPDATE sweeps SET schedule = $2 WHERE id = $1", pqxx::params{sweep_id, name});
  return sweep_id;
}

absl::Status FireIfDue(Transaction& transaction, int64_t id) {
  // The time has fired before if the clock has been set back.
  const std::vector<bool> fired = QueryColumn<bool>(transaction, R"(
    SELECT EXISTS (SELECT FROM firings WHERE schedule_id = s.id AND nominal_at = next_at)
    FROM schedules s WHERE id = $1 AND NOT paused AND next_at <= now()
    FOR NO KEY UPDATE SKIP LOCKED)",
                                                    {id});
  if (fired.empty()) return absl::OkStatus();
  if (!fired.front()) {
    std::optional<int64_t> sweep_id;
    if (UnfinishedSweep(transaction, id) == 0) {
      ERODE_ASSIGN_OR_RETURN(sweep_id, StartSweep(transaction, id));
    }
    transaction.exec(
        "INSERT INTO firings (schedule_id, nominal_at, skipped, sweep_id)"
        " SELECT id, next_at, $2, $3 FROM schedules WHERE id = $1",
        pqxx::params{id, !sweep_id.has_value(), sweep_id});
  }
  return Advance(transaction, id);
}

}  // namespace

absl::StatusOr<v1::Schedule> ScheduleStore::Create(const std::string& owner,
                                                   const v1::Schedule& schedule,
                                                   const v1::SweepSpec& spec) {
  const std::string zone = schedule.time_zone().empty() ? "UTC" : schedule.time_zone();
  ERODE_RETURN_IF_ERROR(Cron::Parse(schedule.cron(), zone).status());
  if (schedule.fresh_seeds() && std::ranges::none_of(spec.grid().method(), IsRandom)) {
    return BadInput("fresh_seeds: none of the methods is random");
  }
  const std::string spec_bytes = spec.SerializeAsString();
  const std::string options = schedule.options().SerializeAsString();
  const pqxx::params fields{owner,         schedule.name(),        schedule.cron(),
                            zone,          schedule.fresh_seeds(), Bytea(spec_bytes),
                            Bytea(options)};
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Schedule> {
    transaction.exec("SELECT pg_advisory_xact_lock(hashtext('schedules ' || $1))",
                     pqxx::params{owner});
    const pqxx::result known = transaction.exec(
        "SELECT id, (cron, time_zone, fresh_seeds, spec, options) = ($3, $4, $5, $6, $7)"
        " FROM schedules WHERE owner = $1 AND name = $2",
        fields);
    if (!known.empty()) {
      if (known[0][1].as<bool>()) return ReadSchedule(transaction, known[0][0].as<int64_t>());
      return absl::AlreadyExistsError(absl::StrCat("there is a schedule ", Quoted(schedule.name()),
                                                   " already; remove it first"));
    }
    if (transaction.query_value<int>("SELECT count(*) FROM schedules WHERE owner = $1",
                                     pqxx::params{owner}) >= kMaxSchedules) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a user may have at most ", kMaxSchedules, " schedules"));
    }
    const auto id = transaction.query_value<int64_t>(
        "INSERT INTO schedules (owner, name, cron, time_zone, fresh_seeds, spec, options, next_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, now()) RETURNING id",
        fields);
    ERODE_ASSIGN_OR_RETURN(const auto blobs, HoldBlobs(transaction, owner, UploadsOf(spec)));
    transaction.exec("INSERT INTO schedule_blobs SELECT $1, unnest($2::bigint[])",
                     pqxx::params{id, blobs});
    ERODE_RETURN_IF_ERROR(Advance(transaction, id));
    return ReadSchedule(transaction, id);
  });
}

absl::StatusOr<v1::ListSchedulesResponse> ScheduleStore::List() {
  return database_.Read([](Transaction& transaction) { return ReadSchedules(transaction, 0); });
}

absl::StatusOr<v1::Schedule> ScheduleStore::SetPaused(const std::string& owner,
                                                      const std::string& name, bool paused) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Schedule> {
    ERODE_ASSIGN_OR_RETURN(const int64_t id, Find(transaction, owner, name));
    const pqxx::result changed =
        transaction.exec("UPDATE schedules SET paused = $2 WHERE id = $1 AND paused <> $2",
                         pqxx::params{id, paused});
    if (changed.affected_rows() > 0) ERODE_RETURN_IF_ERROR(Advance(transaction, id));
    return ReadSchedule(transaction, id);
  });
}

absl::StatusOr<v1::Sweep> ScheduleStore::FireNow(const std::string& owner,
                                                 const std::string& name) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Sweep> {
    ERODE_ASSIGN_OR_RETURN(const int64_t id, Find(transaction, owner, name));
    if (const int64_t unfinished = UnfinishedSweep(transaction, id); unfinished != 0) {
      return absl::FailedPreconditionError(
          absl::StrCat("the schedule's sweep ", unfinished, " has not ended"));
    }
    ERODE_ASSIGN_OR_RETURN(const int64_t sweep_id, StartSweep(transaction, id));
    transaction.exec(
        "INSERT INTO firings (schedule_id, nominal_at, skipped, sweep_id)"
        " VALUES ($1, clock_timestamp(), false, $2)",
        pqxx::params{id, sweep_id});
    return SummarizeSweep(transaction, sweep_id);
  });
}

absl::Status ScheduleStore::Delete(const std::string& owner, const std::string& name) {
  return database_.Transact([&](Transaction& transaction) {
    ERODE_ASSIGN_OR_RETURN(const int64_t id, Find(transaction, owner, name));
    const auto blobs = QueryColumn<int64_t>(
        transaction, "DELETE FROM schedule_blobs WHERE schedule_id = $1 RETURNING blob_id", {id});
    transaction.exec("DELETE FROM schedules WHERE id = $1", pqxx::params{id});
    DeleteUnusedBlobs(transaction, blobs);
    return absl::OkStatus();
  });
}

absl::Status ScheduleStore::FireDue() {
  ERODE_ASSIGN_OR_RETURN(const auto due, database_.Read([](Transaction& transaction) {
    return absl::StatusOr<std::vector<int64_t>>(QueryColumn<int64_t>(
        transaction, "SELECT id FROM schedules WHERE NOT paused AND next_at <= now()", {}));
  }));
  absl::Status status;
  for (const int64_t id : due) {
    status.Update(At(
        absl::StrCat("schedule ", id),
        database_.Transact([&](Transaction& transaction) { return FireIfDue(transaction, id); })));
  }
  return status;
}

}  // namespace erode
