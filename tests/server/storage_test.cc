#include <bit>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "tests/server/store_fixture.h"

namespace erode {
namespace {

using ResultsTest = StoreTest;

TEST_F(ResultsTest, AnyDoubleAndAnyBytesComeBack) {
  using Limits = std::numeric_limits<double>;
  const std::vector<double> values = {
      0.1 + 0.2,          -0.0, Limits::denorm_min(), Limits::max(), -Limits::infinity(),
      Limits::quiet_NaN()};
  const std::string bytes("\0\xFF\\N\t\n'", 7);
  const int64_t id = Start(PlanOf(static_cast<int>(values.size())));
  for (const double value : values) {
    v1::RecordOutcomesRequest request = Outcomes(Claim(), value);
    request.mutable_outcomes(0)->mutable_results()->at(0).add_tables()->add_columns()->add_texts(
        bytes);
    ASSERT_THAT(RecordOutcomes(database_, request), IsOk());
  }

  const std::vector<v1::Run> runs = Runs(id);
  for (size_t i = 0; i < values.size(); ++i) {
    EXPECT_EQ(std::bit_cast<uint64_t>(ValueOf(runs.at(i))), std::bit_cast<uint64_t>(values[i]))
        << i;
    EXPECT_EQ(runs[i].results(0).tables(0).columns(0).texts(0), bytes);
  }
}

TEST_F(ResultsTest, OnlyMissingResultsAreComputed) {
  Start(PlanOf(2));
  Finish(Claim(), 1);
  Finish(Claim(), 1);
  v1::Plan plan = PlanOf(2);
  plan.mutable_tasks(1)->add_results()->set_key("new");
  const int64_t id = Start(plan);

  const v1::Lease lease = Claim();
  EXPECT_THAT(lease.tasks().at(0).wanted_results(), testing::ElementsAre(1));
  Finish(lease, 2);
  EXPECT_EQ(Summary(id).runs().reused(), 1);
  EXPECT_EQ(ValueOf(Runs(id).at(1), 0), 1);
  EXPECT_EQ(ValueOf(Runs(id).at(1), 1), 2);
}

TEST_F(ResultsTest, ReuseIsPerOwnerAndNoReuseChangesNoResult) {
  const int64_t first = Start(PlanOf(1));
  Finish(Claim(), 1);
  v1::SubmitSweepRequest afresh;
  afresh.set_no_reuse(true);
  const int64_t second = Start(PlanOf(1), afresh);
  Finish(Claim(), 2);
  const int64_t stranger = Submit({}, "stranger");
  Record(PlanOf(1));

  EXPECT_EQ(Summary(stranger).runs().reused(), 0);
  EXPECT_EQ(ValueOf(Runs(first).at(0)), 1);
  EXPECT_EQ(ValueOf(Runs(second).at(0)), 2);
}

TEST_F(ResultsTest, ADryRunQueuesNothingAndIsTidiedAway) {
  v1::SubmitSweepRequest dry;
  dry.set_dry_run(true);
  const int64_t id = Start(PlanOf(2), dry);
  EXPECT_EQ(Claim().tasks_size(), 0);
  EXPECT_EQ(Runs(id).size(), 2);

  Submit();
  Sql("UPDATE sweeps SET created_at = now() - interval '2 hours'");
  ASSERT_THAT(DeleteOldDryRuns(database_), IsOk());
  EXPECT_TRUE(absl::IsNotFound(sweeps_.Summarize(id).status()));
  EXPECT_EQ(Sql("SELECT count(*) FROM sweeps"), 1);
}

class BlobTest : public StoreTest {
 protected:
  // Calls `between` before each piece.
  absl::Status Put(
      const std::string& digest, std::string_view content,
      const std::function<void()>& between = [] {}) {
    return blobs_.Put("owner", digest, [&]() -> std::optional<std::string> {
      between();
      if (content.empty()) return std::nullopt;
      std::string piece(content.substr(0, 700'001));
      content.remove_prefix(piece.size());
      return piece;
    });
  }

  absl::StatusOr<std::string> Get(const std::string& digest) {
    std::string content;
    absl::Status status = blobs_.Get("owner", digest, [&](std::string_view piece) {
      content += piece;
      return true;
    });
    if (!status.ok()) return status;
    return content;
  }
};

TEST_F(BlobTest, ContentIsStoredOnceAndIsInvisibleUntilChecked) {
  for (const size_t size : {0, 1, 1 << 20, (2 << 20) + 1}) {
    std::string content(size, 0);
    for (size_t i = 0; i < size; ++i) content[i] = static_cast<char>(i % 251);
    const std::string digest = Sha256Hex(content);
    EXPECT_THAT(Put(digest, content, [&] { EXPECT_FALSE(Get(digest).ok()); }), IsOk());
    EXPECT_THAT(Put(digest, content), IsOk());
    EXPECT_TRUE(Get(digest).value() == content) << size;
  }
  EXPECT_EQ(Sql("SELECT count(*) FROM blob_chunks"), 0 + 1 + 1 + 3);
}

TEST_F(BlobTest, ContentWithAnotherDigestLeavesNothing) {
  EXPECT_THAT(Put(Sha256Hex("whole"), "who"), IsRefused("SHA-256"));
  EXPECT_EQ(Sql("SELECT count(*) FROM blobs"), 0);
}

TEST_F(BlobTest, OverlappingUploadsBothSucceed) {
  const std::string digest = Sha256Hex("same");
  EXPECT_THAT(Put(digest, "same", [&] { EXPECT_THAT(Put(digest, "same"), IsOk()); }), IsOk());
  EXPECT_EQ(Sql("SELECT count(*) FROM blobs"), 1);
}

TEST_F(BlobTest, AnotherUsersBlobCannotBeReadOrUsedByItsDigest) {
  const std::string digest = Upload("speech", "stranger");
  EXPECT_TRUE(absl::IsNotFound(Get(digest).status()));
  EXPECT_THAT(Put(digest, ""), IsRefused("SHA-256"));
  Submit();
  v1::Plan plan = PlanOf(1);
  plan.add_blobs(digest);
  const int64_t task = Claim().tasks(0).id();
  EXPECT_TRUE(absl::IsFailedPrecondition(RecordPlan(database_, task, plan).status()));

  ASSERT_THAT(RecordPlan(database_, task, PlanOf(1)), IsOk());
  v1::RecordOutcomesRequest request = Outcomes(Claim(), 1);
  request.mutable_outcomes(0)->mutable_results()->at(0).set_blob(digest);
  EXPECT_TRUE(absl::IsFailedPrecondition(RecordOutcomes(database_, request).status()));
}

TEST_F(BlobTest, AnUploadThatNothingUsesGoesADayAfterItWasLastSent) {
  v1::Plan plan = PlanOf(1);
  plan.add_blobs(Upload("used"));
  Start(plan);
  Upload("forgotten");
  Upload("sent again");
  Sql("UPDATE blobs SET uploaded_at = now() - interval '25 hours'");
  Upload("sent again");
  ASSERT_THAT(blobs_.DeleteAbandoned(), IsOk());
  EXPECT_THAT(Get(Sha256Hex("used")), IsOk());
  EXPECT_THAT(Get(Sha256Hex("sent again")), IsOk());
  EXPECT_EQ(Sql("SELECT count(*) FROM blobs"), 2);
}

using DatabaseTest = StoreTest;

TEST_F(DatabaseTest, TheFirstSchemaOpensWholeAndItsSweepGoesOn) {
  Empty();
  ASSERT_THAT(Migrate(database_, Migrations().first(1)), IsOk());
  Sql(R"(
    INSERT INTO blobs (digest) VALUES ('weights');
    INSERT INTO blob_chunks VALUES (1, 0, 'content');
    INSERT INTO sweeps (owner, name, spec, digest, reuse, dry_run)
      VALUES ('local', 'old', '', '', true, false);
    INSERT INTO leases (sweep_id, worker, expires_at) VALUES (1, 'gone', now());
    INSERT INTO tasks (sweep_id, kind, state, lease_id, waiting_for, ended_at, result_keys, model_key)
      VALUES (1, 'plan', 'done', NULL, 0, now(), '{}', ''), (1, 'run', 'done', NULL, 0, now(), '{a}', 'm'),
             (1, 'run', 'leased', 1, 0, NULL, '{b}', 'm'), (1, 'run', 'failed', NULL, 0, now(), '{c}', 'm'),
             (1, 'run', 'failed', NULL, 2, now(), '{d}', 'm');
    UPDATE tasks SET evaluations = '{score}' WHERE kind = 'run';
    INSERT INTO prerequisites VALUES (5, 2), (5, 4);
    INSERT INTO results (owner, key, undefined_reason, tables, blob) VALUES ('local', 'a', '', '', 'weights');
    INSERT INTO metrics VALUES (1, 0, '', 'accuracy', 0.25, 1, NULL, true);
    INSERT INTO task_results VALUES (2, 0, 1))");
  ASSERT_THAT(Migrate(database_), IsOk());

  const v1::Sweep::Counts counts = Summary(1).runs();
  EXPECT_THAT((std::vector{counts.total(), counts.done(), counts.running(), counts.failed()}),
              testing::ElementsAre(4, 1, 1, 2));
  EXPECT_EQ(ValueOf(Runs(1).at(0)), 0.25);
  std::string content;
  EXPECT_THAT(blobs_.Get("local", Runs(1).at(0).results(0).blob(),
                         [&](std::string_view piece) { return !(content = piece).empty(); }),
              IsOk());
  EXPECT_EQ(content, "content");

  ExpireAll();
  ASSERT_THAT(RetrySweep(database_, 1), IsOk());
  for (int i = 0; i < 3; ++i) Finish(Claim());
  EXPECT_EQ(Summary(1).state(), v1::Sweep::STATE_SUCCEEDED);
}

TEST(AddressTest, APasswordIsRefusedAndNotRepeated) {
  for (const char* address :
       {"host=a password=hunter2", "postgresql://me:hunter2@a/b", "hunter2'"}) {
    const absl::Status status = CompleteAddress(address).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status));
    EXPECT_THAT(status.message(), testing::Not(testing::HasSubstr("hunter2")));
  }
}

TEST_F(DatabaseTest, MigrationsApplyOnceEvenSideBySide) {
  const int64_t id = Submit();
  std::vector<std::string_view> scripts(Migrations().begin(), Migrations().end());
  scripts.emplace_back("CREATE TABLE later (); SELECT pg_sleep(0.05)");
  std::vector<std::jthread> coordinators(3);
  for (std::jthread& coordinator : coordinators) {
    coordinator = std::jthread([&] { EXPECT_THAT(Migrate(database_, scripts), IsOk()); });
  }
  coordinators.clear();

  EXPECT_THAT(sweeps_.Get(id), IsOk());
  EXPECT_THAT(Migrate(database_).message(), testing::HasSubstr("upgrade erode"));
}

TEST_F(DatabaseTest, AnUpgradeKeepsResultsGrantsAndReadersOwnViews) {
  Empty();
  ASSERT_THAT(Migrate(database_, Migrations().first(3)), IsOk());
  Sql("INSERT INTO users (name) VALUES ('owner')");
  v1::Plan plan = PlanOf(1);
  (*plan.mutable_tasks(0)->mutable_axes())["phase"] = "injured";
  const int64_t id = Start(plan);
  Sql(R"(INSERT INTO results (id, owner, key, undefined_reason, tables) VALUES (-1, 'owner', '', '', '');
         INSERT INTO metrics VALUES (-1, 0, 'conv', 'capacity', 0.25, 1, 0.125, true, false);
         INSERT INTO task_results SELECT id, 0, -1 FROM tasks WHERE kind = 'run';
         UPDATE tasks SET state = 'done', evaluations = '{geometry}' WHERE kind = 'run';
         CREATE ROLE upgraded_reader;
         GRANT USAGE ON SCHEMA science TO upgraded_reader;
         GRANT SELECT ON ALL TABLES IN SCHEMA science TO upgraded_reader;
         CREATE VIEW science.own AS SELECT * FROM science.geometry;
         CREATE TABLE before AS TABLE science.dose_response)");

  ASSERT_THAT(Migrate(database_), IsOk());
  EXPECT_EQ(ValueOf(Runs(id).at(0)), 0.25);
  EXPECT_EQ(Runs(id).at(0).results(0).metrics(0).undefined_reason(), "");
  EXPECT_EQ(Sql("SELECT capacity * 4 FROM science.own"), 1);
  EXPECT_EQ(Sql(R"(SELECT count(*) FROM before b, science.dose_response now
                   WHERE to_jsonb(now) @> to_jsonb(b))"),
            1);
  EXPECT_EQ(Sql(R"(SET LOCAL ROLE upgraded_reader;
                   SELECT capacity_floor * 8 FROM science.geometry WHERE phase = 'injured')"),
            1);
}

TEST_F(DatabaseTest, AMigrationThatFailsChangesNothing) {
  std::vector<std::string_view> scripts(Migrations().begin(), Migrations().end());
  scripts.insert(scripts.end(), {"DROP TABLE metrics CASCADE", "SELECT 1 / 0"});
  EXPECT_FALSE(Migrate(database_, scripts).ok());
  EXPECT_EQ(Sql("SELECT count(*) FROM metrics"), 0);
  EXPECT_THAT(Migrate(database_), IsOk());
}

TEST_F(DatabaseTest, ALostConnectionIsOpenedAgain) {
  const int64_t backend = Sql("SELECT pg_backend_pid()");
  pqxx::connection other{std::string(kLocalDatabase)};
  pqxx::nontransaction(other).exec("SELECT pg_terminate_backend($1, 5000)", pqxx::params{backend});
  EXPECT_NE(Sql("SELECT pg_backend_pid()"), backend);
}

}  // namespace
}  // namespace erode
