#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <pqxx/pqxx>

#include "client/local/postgres.h"
#include "common/sha256.h"
#include "server/store/blob_store.h"
#include "server/store/dispatcher.h"
#include "server/store/lease_queue.h"
#include "server/store/migrations.h"
#include "server/store/outcome_recorder.h"
#include "server/store/plan_recorder.h"
#include "server/store/run_reader.h"
#include "server/store/sweep_controls.h"
#include "server/store/sweep_deletion.h"
#include "server/store/sweep_store.h"
#include "tests/matchers.h"

namespace erode {

// An empty, migrated database on a real PostgreSQL, which the tests of one program share.
class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    static const Cluster cluster;
    Empty();
    EXPECT_THAT(Migrate(database_), IsOk());
    Sql("INSERT INTO users (name) VALUES ('owner'), ('stranger')");
  }

  void Empty() {
    Sql(R"(SET client_min_messages = warning;
           DROP SCHEMA IF EXISTS public, science CASCADE; CREATE SCHEMA public)");
  }

  // The first value that the statement gives, or 0.
  int64_t Sql(const std::string& statement) {
    return database_
        .Transact([&](Transaction& transaction) -> absl::StatusOr<int64_t> {
          const pqxx::result rows = transaction.exec(statement);
          return rows.empty() ? 0 : rows[0][0].as<int64_t>();
        })
        .value();
  }

  int64_t Submit(const v1::SubmitSweepRequest& request = {}, const std::string& owner = "owner") {
    return sweeps_.Submit(owner, request).value().id();
  }

  static v1::ClaimRequest Worker(const std::string& name = "") {
    v1::ClaimRequest worker;
    worker.set_worker(name);
    worker.set_results_version(1);
    worker.set_device_kind("cpu");
    return worker;
  }

  // With no tasks if nothing is ready.
  v1::Lease Claim(const v1::ClaimRequest& worker = Worker(),
                  const Caller& caller = Caller::Local()) {
    return dispatcher_.Claim(caller, worker).value().lease();
  }

  std::string Upload(const std::string& content, const std::string& owner = "owner") {
    std::optional<std::string> piece = content;
    EXPECT_THAT(blobs_.Put(owner, Sha256Hex(content), [&] { return std::exchange(piece, {}); }),
                IsOk());
    return Sha256Hex(content);
  }

  // Runs with one result each, whose keys are `model` and their numbers.
  static v1::Plan PlanOf(int runs, const std::string& model = "model") {
    v1::Plan plan;
    plan.set_results_version(1);
    plan.set_device_kind("cpu");
    for (int number = 0; number < runs; ++number) {
      v1::NewTask& task = *plan.add_tasks();
      task.set_kind(v1::TASK_KIND_RUN);
      task.set_model_key(model);
      (*task.mutable_axes())["name"] = model + std::to_string(number);
      task.add_results()->set_key(model + std::to_string(number));
    }
    return plan;
  }

  // Claims the plan task that is ready, in this sweep or in any, and finishes it.
  void Record(const v1::Plan& plan, int64_t sweep_id = 0) {
    v1::ClaimRequest planner = Worker();
    planner.set_sweep_id(sweep_id);
    const v1::Lease lease = Claim(planner);
    ASSERT_EQ(lease.tasks_size(), 1);
    ASSERT_EQ(lease.tasks(0).kind(), v1::TASK_KIND_PLAN);
    ASSERT_THAT(RecordPlan(database_, lease.tasks(0).id(), plan), IsOk());
    ASSERT_THAT(queue_.Release(lease.id()), IsOk());
  }

  int64_t Start(const v1::Plan& plan, const v1::SubmitSweepRequest& request = {},
                const std::string& owner = "owner") {
    const int64_t id = Submit(request, owner);
    Record(plan, id);
    return id;
  }

  // Every wanted result of every task has one metric, `value`.
  static v1::RecordOutcomesRequest Outcomes(const v1::Lease& lease, double value,
                                            double seconds = 100) {
    v1::RecordOutcomesRequest request;
    for (const v1::Task& task : lease.tasks()) {
      v1::Outcome& outcome = *request.add_outcomes();
      outcome.set_task_id(task.id());
      outcome.set_seconds(seconds);
      for (const int position : task.wanted_results()) {
        (*outcome.mutable_results())[position].add_metrics()->set_value(value);
      }
    }
    return request;
  }

  void Finish(const v1::Lease& lease, double value = 1, double seconds = 100) {
    ASSERT_THAT(RecordOutcomes(database_, Outcomes(lease, value, seconds)), IsOk());
    ASSERT_THAT(queue_.Release(lease.id()), IsOk());
  }

  Setback Fail(const v1::Lease& lease, bool bad_input = false) {
    v1::ReportFailureRequest failure;
    failure.set_lease_id(lease.id());
    failure.set_task_id(lease.tasks(0).id());
    failure.set_message("trouble");
    failure.set_bad_input(bad_input);
    const Setback setback = queue_.Fail(failure).value();
    EXPECT_THAT(queue_.Release(lease.id()), IsOk());
    return setback;
  }

  LeaseQueue::Expired ExpireAll() {
    Sql("UPDATE leases SET expires_at = now() - interval '1 second'");
    return queue_.Expire().value();
  }

  v1::Sweep Summary(int64_t id) { return sweeps_.Summarize(id).value(); }

  std::vector<v1::Run> Runs(int64_t id) {
    std::vector<v1::Run> runs;
    EXPECT_THAT(reader_.ReadSweep(id, {.tables = true}, Into(runs)), IsOk());
    return runs;
  }

  static std::function<bool(std::vector<v1::Run>)> Into(std::vector<v1::Run>& runs) {
    return [&runs](const std::vector<v1::Run>& page) {
      runs.insert(runs.end(), page.begin(), page.end());
      return true;
    };
  }

  static double ValueOf(const v1::Run& run, int position = 0) {
    return run.results().at(position).metrics().at(0).value();
  }

  Database database_{CompleteAddress(std::string(kLocalDatabase)).value()};
  LeaseQueue queue_{database_, {.duration = absl::Hours(1)}};
  Dispatcher dispatcher_{database_, queue_.options()};
  BlobStore blobs_{database_};
  SweepStore sweeps_{database_};
  RunReader reader_{database_};

 private:
  struct Cluster {
    Cluster() {
      setenv("ERODE_HOME", mkdtemp(folder.data()), /*replace=*/1);
      std::filesystem::current_path(folder);
      postgres.emplace(StartPostgres(Home::Open().value()).value());
    }
    ~Cluster() {
      postgres.reset();
      std::error_code ignored;
      std::filesystem::remove_all(folder, ignored);
    }

    std::string folder = testing::TempDir() + "erode-XXXXXX";
    std::optional<Process> postgres;
  };
};

}  // namespace erode
