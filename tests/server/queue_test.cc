#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "tests/server/store_fixture.h"

namespace erode {
namespace {

using QueueTest = StoreTest;

TEST_F(QueueTest, ASecondPlanReadsTheResultsOfTheFirstRound) {
  v1::Plan first = PlanOf(2);
  v1::NewTask& follow_up = *first.add_tasks();
  follow_up.set_kind(v1::TASK_KIND_PLAN);
  follow_up.set_payload("round two");
  follow_up.add_prerequisites(0);
  follow_up.add_prerequisites(1);
  const int64_t id = Start(first);

  Finish(Claim(), 10);
  const v1::Lease slow = Claim();
  EXPECT_EQ(Claim().tasks_size(), 0);
  Finish(slow, 20);
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_RUNNING);

  const v1::Lease planning = Claim();
  ASSERT_EQ(planning.tasks_size(), 1);
  EXPECT_EQ(planning.tasks(0).payload(), "round two");
  std::vector<v1::Run> earlier;
  ASSERT_THAT(reader_.ReadPrerequisites(planning.tasks(0).id(), Into(earlier)), IsOk());
  ASSERT_EQ(earlier.size(), 2);
  ASSERT_THAT(RecordPlan(database_, planning.tasks(0).id(), PlanOf(1, "later")), IsOk());
  Finish(Claim(), ValueOf(earlier[0]) + ValueOf(earlier[1]));

  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_SUCCEEDED);
  EXPECT_EQ(ValueOf(Runs(id).at(2)), 30);

  // With the first round reused, the second plan is ready at once.
  Start(first);
  EXPECT_EQ(Claim().tasks(0).payload(), "round two");
}

TEST_F(QueueTest, APlanSentTwiceIsQueuedOnce) {
  const int64_t id = Submit();
  const int64_t task = Claim().tasks(0).id();
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_PLANNING);
  for (const int runs : {3, 5}) ASSERT_THAT(RecordPlan(database_, task, PlanOf(runs)), IsOk());
  EXPECT_EQ(Summary(id).runs().total(), 3);
}

TEST_F(QueueTest, TheFirstOutcomeWinsEvenIfItIsLate) {
  const int64_t id = Start(PlanOf(1));
  const v1::Lease late = Claim();
  EXPECT_EQ(ExpireAll().retried, 1);
  EXPECT_THAT(queue_.Heartbeat(late.id(), ""), IsOkAndHolds(false));
  const v1::Lease second = Claim();
  EXPECT_EQ(Fail(late), Setback::kIgnored);

  Finish(late, 1);
  EXPECT_THAT(queue_.Heartbeat(second.id(), ""), IsOkAndHolds(false));
  Finish(second, 2);
  EXPECT_EQ(ValueOf(Runs(id).at(0)), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM results"), 1);
}

TEST_F(QueueTest, AnIncompleteOutcomeRecordsNothing) {
  const int64_t id = Start(PlanOf(2));
  v1::RecordOutcomesRequest both = Outcomes(Claim(), 1);
  both.add_outcomes()->set_task_id(Claim().tasks(0).id());
  EXPECT_THAT(RecordOutcomes(database_, both), IsRefused("lacks result 0"));
  EXPECT_EQ(Summary(id).runs().done(), 0);
}

TEST_F(QueueTest, ThreeErrorsFailARunAndThoseThatNeedIt) {
  v1::Plan plan = PlanOf(4);
  plan.mutable_tasks(1)->add_prerequisites(0);
  plan.mutable_tasks(2)->add_prerequisites(1);
  const int64_t id = Start(plan);

  EXPECT_EQ(Fail(Claim()), Setback::kRetried);
  EXPECT_EQ(Summary(id).run_errors().at(0).message(), "trouble");
  for (int i = 0; i < 5; ++i) ASSERT_THAT(queue_.Release(Claim().id()), IsOk());
  EXPECT_EQ(Fail(Claim()), Setback::kRetried);
  EXPECT_EQ(Fail(Claim()), Setback::kFailed);
  Finish(Claim());
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_FAILED);
  EXPECT_EQ(Summary(id).runs().failed(), 3);
  EXPECT_EQ(Summary(id).runs().done(), 1);
}

TEST_F(QueueTest, BadInputRejectsASweepAtOnce) {
  const int64_t id = Submit();
  EXPECT_EQ(Fail(Claim(), /*bad_input=*/true), Setback::kFailed);
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_REJECTED);
  EXPECT_EQ(Summary(id).error(), "trouble");
}

TEST_F(QueueTest, ARunWhoseLeaseExpiredGoesAloneAndFailsAfterTen) {
  const int64_t id = Start(PlanOf(9));
  Finish(Claim(), 1, /*seconds=*/0.01);
  ASSERT_EQ(Claim().tasks_size(), 4);
  EXPECT_EQ(ExpireAll().retried, 4);
  for (int expiry = 2; expiry <= 10; ++expiry) {
    ASSERT_EQ(Claim().tasks_size(), 1);
    EXPECT_EQ(ExpireAll().failed, expiry == 10 ? 1 : 0);
  }
  EXPECT_THAT(Runs(id).at(1).error(), testing::HasSubstr("vanished 10 times"));
}

TEST_F(QueueTest, AHeartbeatKeepsALease) {
  Start(PlanOf(1));
  const v1::Lease lease = Claim();
  Sql("UPDATE leases SET expires_at = now() - interval '1 second'");
  EXPECT_THAT(queue_.Heartbeat(lease.id(), ""), IsOkAndHolds(true));
  EXPECT_EQ(queue_.Expire().value().retried, 0);
}

TEST_F(QueueTest, LeasesGetGraceAfterAnOutage) {
  Start(PlanOf(1));
  Claim();
  Sql("UPDATE lease_clock SET checked_at = now() - interval '2 hours'");
  EXPECT_EQ(ExpireAll().retried, 0);
  EXPECT_EQ(ExpireAll().retried, 1);
}

TEST_F(QueueTest, AnOutageStopsALeasesClockAndLeavesItHalfALeaseToAWhole) {
  Start(PlanOf(1));
  Claim();
  for (const auto& [before, after] : {std::pair(5, 30), {40, 40}, {170, 60}}) {
    Sql("UPDATE lease_clock SET checked_at = now() - interval '2 hours';"
        "UPDATE leases SET expires_at = now() - interval '2 hours' + interval '1 minute' * " +
        std::to_string(before));
    ASSERT_THAT(queue_.Expire(), IsOk());
    EXPECT_EQ(Sql("SELECT round(extract(epoch FROM expires_at - now()) / 60) FROM leases"), after);
  }
}

TEST_F(QueueTest, AFrozenCoordinatorsLocksHoldUpNoOtherExpiry) {
  Start(PlanOf(3));
  const v1::Lease beating = Claim();
  const v1::Lease recording = Claim();
  Claim();
  Sql("UPDATE leases SET expires_at = now() - interval '1 second'");
  pqxx::connection other{std::string(kLocalDatabase)};
  pqxx::work frozen(other);
  frozen.exec("SELECT FROM leases WHERE id = $1 FOR UPDATE", pqxx::params{beating.id()});
  frozen.exec("SELECT FROM tasks WHERE lease_id = $1 FOR UPDATE", pqxx::params{recording.id()});
  EXPECT_EQ(queue_.Expire().value().retried, 1);
  frozen.abort();
  EXPECT_EQ(queue_.Expire().value().retried, 2);
  EXPECT_EQ(Sql("SELECT count(*) FROM leases"), 0);
}

TEST_F(QueueTest, ShardsFollowMeasuredCostAndShrinkAtTheTail) {
  Start(PlanOf(40));
  std::vector<int> sizes;
  for (v1::Lease lease = Claim(); lease.tasks_size() > 0; lease = Claim()) {
    sizes.push_back(lease.tasks_size());
    Finish(lease, 1, /*seconds=*/0.5);
  }
  EXPECT_THAT(sizes, testing::ElementsAre(1, 10, 10, 9, 5, 2, 1, 1, 1));
}

TEST_F(QueueTest, AShardHoldsOneGroup) {
  v1::Plan plan = PlanOf(20);
  for (int i = 0; i < 4; ++i) plan.mutable_tasks(i)->set_group_key("first");
  Start(plan);
  Finish(Claim(), 1, /*seconds=*/0.01);
  EXPECT_EQ(Claim().tasks_size(), 3);
}

TEST_F(QueueTest, AWorkerGetsItsResidentModelAndOnlyWhatItCanCompute) {
  const int64_t older = Start(PlanOf(1, "older"));
  const int64_t newer = Start(PlanOf(1, "newer"));
  v1::ClaimRequest worker = Worker();
  worker.set_results_version(2);
  EXPECT_EQ(Claim(worker).tasks_size(), 0);
  worker = Worker();
  worker.set_device_kind("cuda");
  EXPECT_EQ(Claim(worker).tasks_size(), 0);

  worker = Worker();
  worker.set_resident_model("newer");
  EXPECT_EQ(Claim(worker).tasks(0).id(), Runs(newer).at(0).id());
  worker.set_sweep_id(newer);
  EXPECT_EQ(Claim(worker).tasks_size(), 0);
  worker.set_sweep_id(0);
  EXPECT_EQ(Claim(worker).tasks(0).id(), Runs(older).at(0).id());
}

TEST_F(QueueTest, CancellingStopsLeasesAndLatePlans) {
  const int64_t running = Start(PlanOf(3));
  Finish(Claim());
  const v1::Lease lease = Claim();
  const int64_t planning = Submit();
  const int64_t plan_task = Claim().tasks(0).id();
  for (const int64_t id : {running, planning}) ASSERT_THAT(CancelSweep(database_, id), IsOk());

  EXPECT_THAT(queue_.Heartbeat(lease.id(), ""), IsOkAndHolds(false));
  ASSERT_THAT(RecordPlan(database_, plan_task, PlanOf(3, "other")), IsOk());
  EXPECT_EQ(Claim().tasks_size(), 0);
  EXPECT_EQ(Summary(planning).state(), v1::Sweep::STATE_CANCELLED);
  EXPECT_EQ(Summary(running).runs().done(), 1);
  EXPECT_EQ(Summary(running).runs().cancelled(), 2);
}

TEST_F(QueueTest, UnreliableWorkersRecordEveryRunExactlyOnce) {
  constexpr int kRuns = 200;
  v1::Plan plan = PlanOf(kRuns);
  for (int i = 100; i < kRuns; ++i) {
    for (const int back : {100, 99, 7}) plan.mutable_tasks(i)->add_prerequisites(i - back);
  }
  const int64_t id = Start(plan);
  LeaseQueue forgiving(database_, {.duration = absl::Hours(1), .max_expiries = 1000});

  std::atomic<size_t> recorded = 0;
  const auto work = [&](int seed) {
    std::mt19937 random(seed);
    while (!Summary(id).has_end_time()) {
      const v1::Lease lease = Claim();
      if (random() % 8 == 0) {
        Sql("UPDATE leases SET expires_at = '-infinity' WHERE id = " + std::to_string(lease.id()));
        ASSERT_THAT(forgiving.Expire(), IsOk());
      }
      for (auto sends = random() % 3; sends > 0; --sends) {
        recorded += RecordOutcomes(database_, Outcomes(lease, 1, 1)).value().seconds.size();
      }
      ASSERT_THAT(queue_.Release(lease.id()), IsOk());
    }
  };
  std::vector<std::jthread> workers(4);
  for (int seed = 0; std::jthread& worker : workers) worker = std::jthread(work, seed++);
  workers.clear();

  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_SUCCEEDED);
  EXPECT_EQ(recorded, kRuns);
  EXPECT_EQ(Sql("SELECT count(*) FROM results"), kRuns);
}

}  // namespace
}  // namespace erode
