#include "server/store/saved_states.h"

#include "tests/server/store_fixture.h"

namespace erode {
namespace {

class SavedStatesTest : public StoreTest {
 protected:
  static v1::Plan Trainings(int count) {
    v1::Plan plan = PlanOf(count);
    for (v1::NewTask& task : *plan.mutable_tasks()) task.set_kind(v1::TASK_KIND_TRAIN);
    return plan;
  }

  absl::Status Save(const v1::Lease& lease, const std::string& digest) {
    v1::SaveStateRequest request;
    request.set_lease_id(lease.id());
    request.set_task_id(lease.tasks(0).id());
    request.set_digest(digest);
    return SaveState(database_, request);
  }

  int64_t Blobs() { return Sql("SELECT count(*) FROM blobs"); }
};

TEST_F(SavedStatesTest, TheNextTryGetsTheLatestStateOfALiveLease) {
  Start(Trainings(1));
  const v1::Lease lost = Claim();
  ASSERT_THAT(Save(lost, Upload("one")), IsOk());
  ASSERT_THAT(Save(lost, Upload("two")), IsOk());
  ASSERT_THAT(Save(lost, Upload("two")), IsOk());
  EXPECT_TRUE(absl::IsFailedPrecondition(Save(lost, Sha256Hex("never uploaded"))));
  ExpireAll();
  ASSERT_THAT(Save(lost, Upload("late")), IsOk());

  EXPECT_EQ(Claim().tasks().at(0).saved_state(), Sha256Hex("two"));
  EXPECT_EQ(Blobs(), 1);
}

TEST_F(SavedStatesTest, AStateLastsUntilEachOfItsTasksHasEnded) {
  const int64_t id = Start(Trainings(3));
  const v1::Lease done = Claim();
  const v1::Lease failed = Claim();
  const v1::Lease cancelled = Claim();
  ASSERT_THAT(Save(done, Upload("shared")), IsOk());
  ASSERT_THAT(Save(failed, Upload("shared")), IsOk());
  ASSERT_THAT(Save(cancelled, Upload("own")), IsOk());

  Finish(done);
  EXPECT_EQ(Blobs(), 2);
  Fail(failed, /*bad_input=*/true);
  EXPECT_EQ(Blobs(), 1);
  const v1::Sweep sweep = CancelSweep(database_, id).value();
  EXPECT_EQ(Blobs(), 0);
  EXPECT_EQ(sweep.trainings().done(), 1);
  EXPECT_EQ(sweep.trainings().failed(), 1);
  EXPECT_EQ(sweep.runs().total(), 0);
}

TEST_F(SavedStatesTest, ATrainingThatGetsOnOutlivesAnyNumberOfWorkers) {
  Start(Trainings(1));
  for (int epoch = 0; epoch < 2 * queue_.options().max_expiries; ++epoch) {
    ASSERT_THAT(Save(Claim(), Upload(std::to_string(epoch))), IsOk());
    ASSERT_EQ(ExpireAll().retried, 1);
  }
}

TEST_F(SavedStatesTest, AResultMayOnlyNameAStoredBlob) {
  Start(Trainings(1));
  v1::RecordOutcomesRequest request = Outcomes(Claim(), 1);
  request.mutable_outcomes(0)->mutable_results()->at(0).set_blob(Sha256Hex("weights"));
  EXPECT_TRUE(absl::IsFailedPrecondition(RecordOutcomes(database_, request).status()));
  Upload("weights");
  EXPECT_THAT(RecordOutcomes(database_, request), IsOk());
}

}  // namespace
}  // namespace erode
