#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <pqxx/pqxx>

#include "client/local/postgres.h"
#include "server/store/lease_queue.h"
#include "server/store/migrations.h"
#include "server/store/outcome_recorder.h"
#include "server/store/plan_recorder.h"
#include "server/store/run_reader.h"
#include "server/store/sweep_store.h"
#include "tests/matchers.h"

namespace erode {

// An empty, migrated database on a real PostgreSQL, which the tests of one program share.
class StoreTest : public testing::Test {
 protected:
  StoreTest() {
    static const Cluster cluster;
    Sql("SET client_min_messages = warning; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    EXPECT_THAT(Migrate(database_), IsOk());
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

  static v1::ClaimRequest Worker() {
    v1::ClaimRequest worker;
    worker.set_results_version(1);
    worker.set_device_kind("cpu");
    return worker;
  }

  // With no tasks if nothing is ready.
  v1::Lease Claim(const v1::ClaimRequest& worker = Worker()) {
    return queue_.Claim(worker).value().value_or(v1::Lease());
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
      task.add_results()->set_key(model + std::to_string(number));
    }
    return plan;
  }

  // Claims the plan task that is ready, and finishes it.
  void Record(const v1::Plan& plan) {
    const v1::Lease lease = Claim();
    ASSERT_EQ(lease.tasks(0).kind(), v1::TASK_KIND_PLAN);
    ASSERT_THAT(RecordPlan(database_, lease.tasks(0).id(), plan), IsOk());
    ASSERT_THAT(queue_.Release(lease.id()), IsOk());
  }

  int64_t Start(const v1::Plan& plan, const v1::SubmitSweepRequest& request = {}) {
    const int64_t id = Submit(request);
    Record(plan);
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
    return queue_.Fail(failure).value();
  }

  LeaseQueue::Expired ExpireAll() {
    Sql("UPDATE leases SET expires_at = now() - interval '1 second'");
    return queue_.Expire().value();
  }

  v1::Sweep Summary(int64_t id) { return sweeps_.Summarize(id).value(); }

  std::vector<v1::Run> Runs(int64_t id) {
    std::vector<v1::Run> runs;
    EXPECT_THAT(reader_.ReadSweep(id, true, Into(runs)), IsOk());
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

  Database database_{std::string(kLocalDatabase)};
  LeaseQueue queue_{database_, {.duration = absl::Hours(1)}};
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
