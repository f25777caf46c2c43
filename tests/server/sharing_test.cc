#include <map>
#include <string>
#include <thread>
#include <vector>

#include "server/rate_limiter.h"
#include "server/store/worker_registry.h"
#include "tests/server/store_fixture.h"

namespace erode {
namespace {

using testing::HasSubstr;
using Held = std::map<std::string, int>;

class SharingTest : public StoreTest {
 protected:
  // How many of these workers each user gets.
  Held ClaimWith(int workers) {
    Held held;
    for (int i = 0; i < workers; ++i) ++held[Claim(Worker(std::to_string(i))).owner()];
    return held;
  }

  static v1::SubmitSweepRequest With(int priority, int max_workers = 0) {
    v1::SubmitSweepRequest request;
    request.mutable_options()->set_priority(priority);
    request.mutable_options()->set_max_workers(max_workers);
    return request;
  }

  bool IsBroken(const std::string& worker) {
    return absl::IsFailedPrecondition(dispatcher_.Claim(Caller::Local(), Worker(worker)).status());
  }
};

TEST_F(SharingTest, UsersHoldWorkersByTheirSharesWhateverTheySubmit) {
  for (const char* model : {"a", "b", "c"}) Start(PlanOf(20, model), With(/*priority=*/1000));
  Start(PlanOf(20), {}, "stranger");
  EXPECT_EQ(ClaimWith(8), (Held{{"owner", 4}, {"stranger", 4}}));
  Sql("UPDATE users SET share = 3 WHERE name = 'stranger'");
  EXPECT_EQ(ClaimWith(8), (Held{{"stranger", 8}}));
}

TEST_F(SharingTest, OneWorkerTakesTurnsAndKeepsItsModelForAWhile) {
  Start(PlanOf(20, "mine"));
  Start(PlanOf(20, "theirs"), {}, "stranger");
  v1::ClaimRequest worker = Worker();
  worker.set_resident_model("mine");
  std::vector<std::string> turns;
  for (int i = 0; i < 8; ++i) {
    const v1::Lease lease = Claim(worker);
    Sql("UPDATE lease_clock SET checked_at = clock_timestamp() - interval '20 seconds'");
    ASSERT_THAT(queue_.Expire(), IsOk());
    Finish(lease);
    turns.emplace_back(lease.owner() == "owner" ? "mine" : "theirs");
    worker.set_resident_model(turns.back());
  }
  EXPECT_THAT(turns, testing::ElementsAre("mine", "mine", "theirs", "theirs", "theirs", "theirs",
                                          "mine", "mine"));
}

TEST_F(SharingTest, PriorityOrdersAUsersOwnSweepsAndPlansGoFirst) {
  Start(PlanOf(1, "resident"));
  const int64_t urgent = Start(PlanOf(1, "urgent"), With(/*priority=*/1));
  Submit(With(/*priority=*/-5));
  v1::ClaimRequest worker = Worker();
  worker.set_resident_model("resident");
  EXPECT_EQ(Claim(worker).tasks(0).kind(), v1::TASK_KIND_PLAN);
  EXPECT_EQ(Claim(worker).tasks(0).id(), Runs(urgent).at(0).id());
}

TEST_F(SharingTest, ACapHoldsAgainstClaimsAtOnce) {
  const int64_t id = Start(PlanOf(100), With(0, /*max_workers=*/3));
  std::vector<std::jthread> workers;
  workers.reserve(12);
  for (int i = 0; i < 12; ++i) {
    workers.emplace_back([&, i] {
      for (int again = 0; again < 5; ++again) Claim(Worker(std::to_string(i)));
    });
  }
  workers.clear();
  ClaimWith(3);
  EXPECT_EQ(Summary(id).workers(), 3);
}

TEST_F(SharingTest, AUsersWorkerTakesOnlyTheirTasks) {
  Sql("UPDATE users SET data_roots = '{/data}' WHERE name = 'stranger'");
  Start(PlanOf(2));
  Start(PlanOf(1), {}, "stranger");
  for (const v1::Role role : {v1::ROLE_USER, v1::ROLE_ADMIN}) {
    const v1::Lease lease = Claim(Worker(), {"stranger", role});
    EXPECT_EQ(lease.owner(), "stranger");
    EXPECT_THAT(lease.data_roots(), testing::ElementsAre("/data"));
    EXPECT_EQ(Claim(Worker(), {"stranger", role}).tasks_size(), 0);
    ASSERT_THAT(queue_.Release(lease.id()), IsOk());
  }
}

TEST_F(SharingTest, AWorkerGetsWhatFitsAndASweepThatFitsNoneSaysSo) {
  v1::Plan plan = PlanOf(2, "large");
  for (v1::NewTask& task : *plan.mutable_tasks()) task.set_memory_bytes(int64_t{140} << 30);
  plan.MergeFrom(PlanOf(1, "small"));
  const int64_t id = Start(plan);
  v1::ClaimRequest worker = Worker();
  worker.set_memory_bytes(int64_t{80} << 30);
  EXPECT_EQ(Claim(worker).tasks(0).id(), Runs(id).at(2).id());
  EXPECT_EQ(Claim(worker).tasks_size(), 0);
  EXPECT_THAT(Summary(id).obstacle(), HasSubstr("needs 140 GiB, and the largest has 80 GiB"));

  worker.set_worker("pair");
  worker.set_memory_bytes(int64_t{160} << 30);
  EXPECT_EQ(Claim(worker).tasks_size(), 1);
  EXPECT_EQ(Summary(id).obstacle(), "");
}

TEST_F(SharingTest, ASweepSaysWhichWorkerItLacks) {
  v1::SubmitSweepRequest request;
  request.mutable_options()->set_device_kind("cuda");
  const int64_t id = Submit(request);
  Sql("UPDATE sweeps SET created_at = now() - interval '1 minute'");
  EXPECT_THAT(Summary(id).obstacle(), HasSubstr("no worker"));
  EXPECT_EQ(Claim().tasks_size(), 0);
  EXPECT_THAT(Summary(id).obstacle(), HasSubstr("needs a cuda worker"));
}

TEST_F(SharingTest, AWorkerThatFailsWhatOthersFinishIsRefusedAndCostsNoRun) {
  const int64_t id = Start(PlanOf(8));
  const v1::Lease slow = Claim(Worker("sound"));
  for (int i = 0; i < 7; ++i) EXPECT_EQ(Fail(Claim(Worker("broken"))), Setback::kRetried);
  EXPECT_EQ(Claim(Worker("broken")).tasks_size(), 0);
  Finish(slow);
  for (int i = 0; i < 2; ++i) Finish(Claim(Worker("sound")));
  EXPECT_FALSE(IsBroken("broken"));
  Finish(Claim(Worker("sound")));
  EXPECT_TRUE(IsBroken("broken"));
  for (int i = 0; i < 4; ++i) Finish(Claim(Worker("sound")));

  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_SUCCEEDED);
  EXPECT_THAT(ListWorkers(database_).value().workers(1).fault(), HasSubstr("3 tasks in a row"));
}

TEST_F(SharingTest, NeitherASuccessBetweenNorAUsersOwnWorkerMakesAWorkerBroken) {
  Start(PlanOf(20));
  for (int i = 0; i < 4; ++i) {
    Fail(Claim(Worker("shared")));
    Finish(Claim(Worker("other")));
    Finish(Claim(Worker("shared")));
  }
  for (int i = 0; i < 4; ++i) {
    Fail(Claim(Worker("shared")));
    Finish(Claim(Worker("own"), {"owner", v1::ROLE_USER}));
  }
  EXPECT_FALSE(IsBroken("shared"));
}

TEST_F(SharingTest, AWorkerThatLeavesHandsBackAtNoCost) {
  const int64_t id = Start(PlanOf(1));
  Claim(Worker("going"));
  v1::LeaveRequest leave;
  leave.set_worker("going");
  ASSERT_THAT(queue_.Leave({"stranger", v1::ROLE_USER}, leave), IsOk());
  EXPECT_EQ(Summary(id).runs().running(), 1);
  ASSERT_THAT(queue_.Leave(Caller::Local(), leave), IsOk());
  EXPECT_EQ(Sql("SELECT count(*) FROM tasks WHERE state = 'ready' AND failures + expiries = 0"), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM present_workers WHERE name = 'going'"), 0);
}

TEST(RateLimiterTest, AUserGetsABurstAndThenTheRate) {
  RateLimiter limiter(/*per_second=*/5);
  const auto admitted = [&](const std::string& user, int second) {
    int count = 0;
    for (int i = 0; i < 1000; ++i) count += limiter.Admit(user, absl::FromUnixSeconds(second));
    return count;
  };
  EXPECT_EQ(admitted("a", 1000), 50);
  EXPECT_EQ(admitted("a", 1002), 10);
  EXPECT_EQ(admitted("b", 1002), 50);
  EXPECT_EQ(admitted("a", 2000), 50);
}

}  // namespace
}  // namespace erode
