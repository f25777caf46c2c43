#include <map>
#include <random>
#include <string>

#include "server/store/sweep_summary.h"
#include "tests/server/store_fixture.h"

namespace erode {
namespace {

using testing::HasSubstr;

class ControlsTest : public StoreTest {
 protected:
  void FinishAll(double value = 1) {
    for (v1::Lease lease = Claim(); lease.tasks_size() > 0; lease = Claim()) Finish(lease, value);
  }

  // Fails the next task for good.
  void Doom() { EXPECT_EQ(Fail(Claim(), /*bad_input=*/true), Setback::kFailed); }

  void Extend(int64_t id, const v1::Plan& plan) {
    ASSERT_THAT(ExtendSweep(database_, id, {}), IsOk());
    Record(plan);
  }

  // Trainings, and a plan that needs them all.
  static v1::Plan Trainings(int count) {
    v1::Plan plan = PlanOf(count, "training");
    for (v1::NewTask& task : *plan.mutable_tasks()) task.set_kind(v1::TASK_KIND_TRAIN);
    v1::NewTask& next = *plan.add_tasks();
    next.set_kind(v1::TASK_KIND_PLAN);
    next.set_payload("list the runs");
    for (int i = 0; i < count; ++i) next.add_prerequisites(i);
    return plan;
  }
};

TEST_F(ControlsTest, APausedSweepFinishesItsShardsAndStartsNoMore) {
  const int64_t id = Start(PlanOf(2));
  const v1::Lease lease = Claim();
  EXPECT_EQ(PauseSweep(database_, id).value().state(), v1::Sweep::STATE_PAUSED);
  EXPECT_THAT(queue_.Heartbeat(lease.id(), ""), IsOkAndHolds(true));
  Finish(lease);
  EXPECT_EQ(Claim().tasks_size(), 0);
  EXPECT_THAT(dispatcher_.HasWork(), IsOkAndHolds(false));
  EXPECT_EQ(Summary(id).obstacle(), "");

  ASSERT_THAT(ResumeSweep(database_, id), IsOk());
  FinishAll();
  EXPECT_EQ(PauseSweep(database_, id).value().state(), v1::Sweep::STATE_SUCCEEDED);
}

TEST_F(ControlsTest, ASweepThatOnlyFailsPausesItself) {
  const int64_t id = Start(PlanOf(30));
  for (int i = 1; i < kFailuresToPause; ++i) Doom();
  Finish(Claim());
  for (int i = 0; i < kFailuresToPause; ++i) Doom();
  EXPECT_EQ(Claim().tasks_size(), 0);
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_PAUSED);
  EXPECT_THAT(Summary(id).obstacle(), HasSubstr("paused itself"));

  ASSERT_THAT(RetrySweep(database_, id), IsOk());
  FinishAll();
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_SUCCEEDED);
  EXPECT_EQ(Summary(id).runs().done(), 30);
}

TEST_F(ControlsTest, ARetriedTaskWaitsOnlyForWhatIsNotDone) {
  v1::Plan plan = PlanOf(3);
  plan.mutable_tasks(2)->add_prerequisites(0);
  plan.mutable_tasks(2)->add_prerequisites(1);
  const int64_t id = Start(plan);
  Doom();
  Finish(Claim());
  EXPECT_EQ(Summary(id).runs().failed(), 2);

  EXPECT_EQ(RetrySweep(database_, id).value().run_errors_size(), 0);
  const v1::Lease first = Claim();
  EXPECT_EQ(Claim().tasks_size(), 0);
  Finish(first);
  Finish(Claim());
  EXPECT_EQ(Summary(id).state(), v1::Sweep::STATE_SUCCEEDED);
}

TEST_F(ControlsTest, AnExtensionAddsOnlyWhatIsNew) {
  v1::SubmitSweepRequest afresh;
  afresh.set_no_reuse(true);
  const int64_t id = Start(PlanOf(3), afresh);
  Finish(Claim(), 1);
  for (int i = 0; i < 2; ++i) Extend(id, PlanOf(5));
  FinishAll(2);
  EXPECT_EQ(Summary(id).runs().total(), 5);
  EXPECT_EQ(ValueOf(Runs(id).at(0)), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM results"), 5);
}

TEST_F(ControlsTest, AnExtensionsLaterPlanHasItsSpecAndWaitsForEarlierTrainings) {
  const int64_t id = Start(Trainings(2));
  Finish(Claim());
  const v1::Lease slow = Claim();
  v1::SweepSpec wider;
  wider.set_name("wider");
  ASSERT_THAT(ExtendSweep(database_, id, wider), IsOk());
  Record(Trainings(3));
  Finish(Claim());
  EXPECT_EQ(Claim().tasks_size(), 0);
  Finish(slow);
  EXPECT_EQ(Claim().spec().name(), "");
  EXPECT_EQ(Claim().spec().name(), "wider");
  EXPECT_EQ(Summary(id).trainings().total(), 3);
}

TEST_F(ControlsTest, AnExtensionOfAChangedModelIsRefusedAndLeavesTheSweepAsItWas) {
  const int64_t id = Start(PlanOf(1));
  FinishAll();
  v1::SweepSpec other;
  other.set_dtype(v1::DTYPE_BF16);
  EXPECT_THAT(ExtendSweep(database_, id, other), IsRefused("only the models and the grid"));

  ASSERT_THAT(ExtendSweep(database_, id, {}), IsOk());
  v1::Plan changed = PlanOf(2);
  changed.mutable_tasks(0)->mutable_results(0)->set_key("other weights");
  const v1::Lease lease = Claim();
  EXPECT_THAT(RecordPlan(database_, lease.tasks(0).id(), changed), IsRefused("would not compare"));
  Fail(lease, /*bad_input=*/true);
  const v1::GetSweepResponse found = sweeps_.Get(id).value();
  EXPECT_EQ(found.sweep().state(), v1::Sweep::STATE_SUCCEEDED);
  EXPECT_EQ(found.sweep().runs().total(), 1);
  EXPECT_TRUE(found.extensions().at(0).planned());
  EXPECT_EQ(found.extensions(0).error(), "trouble");
}

TEST_F(ControlsTest, AModelThatIsTrainedDifferentlyNeedsALabelOfItsOwn) {
  v1::SubmitSweepRequest request;
  v1::Model& model = *request.mutable_spec()->add_model();
  model.set_architecture(v1::Model::ARCHITECTURE_TEXT_CNN);
  model.mutable_train()->set_epochs(1);
  const int64_t id = Submit(request);
  model.mutable_train()->mutable_seeds()->set_count(3);
  EXPECT_THAT(ExtendSweep(database_, id, request.spec()), IsOk());
  model.mutable_train()->set_epochs(2);
  EXPECT_THAT(ExtendSweep(database_, id, request.spec()), IsRefused("trained differently"));
  model.set_label("longer");
  EXPECT_THAT(ExtendSweep(database_, id, request.spec()), IsOk());
}

TEST_F(ControlsTest, DeletingFreesWhatNothingElseUses) {
  v1::Plan plan = PlanOf(2);
  plan.add_blobs(Upload("own"));
  plan.add_blobs(Upload("shared"));
  const int64_t first = Start(plan);
  EXPECT_TRUE(absl::IsFailedPrecondition(DeleteSweep(database_, first).status()));
  for (const char* weights : {"kept weights", "weights"}) {
    v1::RecordOutcomesRequest request = Outcomes(Claim(), 7);
    request.mutable_outcomes(0)->mutable_results()->at(0).set_blob(Upload(weights));
    ASSERT_THAT(RecordOutcomes(database_, request), IsOk());
  }
  plan = PlanOf(1);
  plan.add_blobs(Upload("shared"));
  const int64_t second = Start(plan);

  const v1::DeleteSweepResponse freed = DeleteSweep(database_, first).value();
  EXPECT_EQ(freed.results(), 1);
  EXPECT_EQ(freed.blobs(), 2);
  EXPECT_EQ(freed.size_bytes(), std::string("ownweights").size());
  EXPECT_EQ(ValueOf(Runs(second).at(0)), 7);
  ASSERT_THAT(DeleteSweep(database_, second), IsOk());
  for (const std::string table :
       {"blob_chunks", "blobs", "metrics", "results", "tallies", "tasks"}) {
    EXPECT_EQ(Sql("SELECT count(*) FROM " + table), 0) << table;
  }
}

TEST_F(ControlsTest, CountsEqualTheRunsAfterAnyMoves) {
  const int64_t id = Start(PlanOf(40));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable.
  for (int move = 0; move < 200; ++move) {
    const v1::Lease lease = Claim();
    const auto choice = random() % 12;
    if (choice < 3) Finish(lease, 1, /*seconds=*/2);
    if (choice >= 3 && choice < 7 && lease.tasks_size() > 0) Fail(lease, choice == 3);
    if (choice == 7) ExpireAll();
    if (choice == 8) ASSERT_THAT(CancelSweep(database_, id), IsOk());
    if (choice == 9 || choice == 10) ASSERT_THAT(RetrySweep(database_, id), IsOk());
    if (random() % 4 == 0) ASSERT_THAT(FoldTallies(database_), IsOk());

    std::map<v1::Run::State, int64_t> counted;
    for (const v1::Run& run : Runs(id)) ++counted[run.state()];
    const v1::Sweep sweep = Summary(id);
    ASSERT_THAT(
        (std::vector{sweep.runs().total(), sweep.runs().running(), sweep.runs().done(),
                     sweep.runs().failed(), sweep.runs().cancelled()}),
        testing::ElementsAre(40, counted[v1::Run::STATE_RUNNING], counted[v1::Run::STATE_DONE],
                             counted[v1::Run::STATE_FAILED], counted[v1::Run::STATE_CANCELLED]));
    ASSERT_EQ(sweep.has_end_time(),
              counted[v1::Run::STATE_RUNNING] + counted[v1::Run::STATE_WAITING] == 0);
  }
}

}  // namespace
}  // namespace erode
