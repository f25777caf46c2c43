#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "server/store/drift.h"
#include "server/store/gauges.h"
#include "server/store/schedule_store.h"
#include "tests/server/store_fixture.h"

namespace erode {
namespace {

using testing::ElementsAre;

class SchedulesTest : public StoreTest {
 protected:
  SchedulesTest() {
    schedule_.set_name("nightly");
    schedule_.set_cron("0 2 * * *");
    schedule_.set_fresh_seeds(true);
    spec_.mutable_grid()->add_method()->add_erosions()->mutable_gaussian_noise();
    for (const int seed : {1, 3}) spec_.mutable_grid()->mutable_seeds()->add_values(seed);
    EXPECT_THAT(schedules_.Create("owner", schedule_, spec_), IsOk());
  }

  // As if its next time had been so many days ago.
  void FallDue(int days_ago) {
    Sql("UPDATE schedules SET next_at = date_trunc('day', now()) - interval '1 day' * " +
        std::to_string(days_ago));
  }

  // A sweep with one run, of its own seed, for each value.
  int64_t Night(const std::vector<double>& values) {
    const int64_t id = schedules_.FireNow("owner", "nightly").value().id();
    v1::Plan plan = PlanOf(static_cast<int>(values.size()));
    for (int seed = 0; v1::NewTask& task : *plan.mutable_tasks()) {
      (*task.mutable_axes())["name"] = "cell";
      (*task.mutable_axes())["seed"] = std::to_string((id * 10) + seed++);
    }
    Record(plan);
    for (const double value : values) {
      v1::RecordOutcomesRequest request = Outcomes(Claim(), value);
      v1::Result& result = request.mutable_outcomes(0)->mutable_results()->at(0);
      result.mutable_metrics(0)->set_headline(true);
      v1::Metric& personal = *result.add_metrics();
      personal.set_scope("participant 7");
      personal.set_personal(true);
      EXPECT_THAT(RecordOutcomes(database_, request), IsOk());
    }
    return id;
  }

  std::vector<v1::Drift> DriftOf(int64_t id) {
    std::vector<v1::Drift> drifts;
    EXPECT_THAT(ReadDrift(database_, id,
                          [&](const v1::StreamDriftResponse& page) {
                            drifts.insert(drifts.end(), page.drifts().begin(), page.drifts().end());
                            return true;
                          }),
                IsOk());
    return drifts;
  }

  double GaugeOf(const std::string& name) {
    const std::vector<Gauge> gauges = ReadGauges(database_).value();
    return std::ranges::find(gauges, name, &Gauge::name)->samples.at(0).value;
  }

  int64_t Sweeps() { return Sql("SELECT count(*) FROM sweeps"); }

  ScheduleStore schedules_{database_};
  v1::Schedule schedule_;
  v1::SweepSpec spec_;
};

TEST_F(SchedulesTest, AWeekOfDowntimeGivesOneFiringWhateverTheReplicas) {
  ASSERT_THAT(schedules_.FireDue(), IsOk());
  EXPECT_EQ(Sweeps(), 0);
  FallDue(7);
  std::vector<std::jthread> coordinators(6);
  for (std::jthread& coordinator : coordinators) {
    coordinator = std::jthread([&] {
      for (int i = 0; i < 5; ++i) EXPECT_THAT(schedules_.FireDue(), IsOk());
    });
  }
  coordinators.clear();
  EXPECT_EQ(Sql("SELECT count(*) FROM firings"), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM sweeps WHERE NOT reuse AND schedule = 'nightly'"), 1);
  EXPECT_EQ(Sql("SELECT count(*) FROM schedules WHERE next_at BETWEEN now() AND now() + '1 day'"),
            1);

  // The same nominal time comes round again if the clock is set back.
  ASSERT_THAT(CancelSweep(database_, 1), IsOk());
  FallDue(7);
  ASSERT_THAT(schedules_.FireDue(), IsOk());
  EXPECT_EQ(Sweeps(), 1);
}

TEST_F(SchedulesTest, NothingPilesUpBehindAnUnfinishedNight) {
  for (const int days_ago : {4, 3, 2}) {
    FallDue(days_ago);
    ASSERT_THAT(schedules_.FireDue(), IsOk());
  }
  EXPECT_TRUE(absl::IsFailedPrecondition(schedules_.FireNow("owner", "nightly").status()));
  EXPECT_EQ(Sweeps(), 1);
  EXPECT_EQ(schedules_.List().value().schedules(0).skipped(), 2);
  EXPECT_NEAR(GaugeOf("erode_schedule_overdue_seconds") / 86400, 3.5, 0.5);

  ASSERT_THAT(CancelSweep(database_, 1), IsOk());
  FallDue(1);
  ASSERT_THAT(schedules_.FireDue(), IsOk());
  EXPECT_EQ(GaugeOf("erode_schedule_overdue_seconds"), 0);
  EXPECT_THAT(sweeps_.Get(1).value().spec().grid().seeds().values(), ElementsAre(1, 3));
  EXPECT_THAT(sweeps_.Get(2).value().spec().grid().seeds().values(), ElementsAre(4, 6));
}

TEST_F(SchedulesTest, TimesThatPassWhileItIsPausedAreNotMadeUp) {
  ASSERT_THAT(schedules_.SetPaused("owner", "nightly", true), IsOk());
  FallDue(2);
  ASSERT_THAT(schedules_.FireDue(), IsOk());
  ASSERT_THAT(schedules_.SetPaused("owner", "nightly", false), IsOk());
  ASSERT_THAT(schedules_.FireDue(), IsOk());
  EXPECT_EQ(Sweeps(), 0);
}

TEST_F(SchedulesTest, ANameHoldsOneScheduleForEachUser) {
  EXPECT_THAT(schedules_.Create("owner", schedule_, spec_), IsOk());
  schedule_.set_cron("@hourly");
  EXPECT_TRUE(absl::IsAlreadyExists(schedules_.Create("owner", schedule_, spec_).status()));
  EXPECT_THAT(schedules_.Create("stranger", schedule_, spec_), IsOk());
  EXPECT_EQ(schedules_.List().value().schedules_size(), 2);
}

TEST_F(SchedulesTest, DriftComparesMeansAndOutlastsTheNightBefore) {
  const int64_t first = Night({1, 2});
  ASSERT_THAT(CancelSweep(database_, schedules_.FireNow("owner", "nightly").value().id()), IsOk());
  const int64_t third = Night({1, 3});
  ASSERT_THAT(MeasureDrifts(database_), IsOk());
  EXPECT_EQ(GaugeOf("erode_schedule_drift"), 0.25);
  EXPECT_THAT(DriftOf(first), testing::IsEmpty());
  ASSERT_THAT(DeleteSweep(database_, first), IsOk());
  ASSERT_THAT(schedules_.Delete("owner", "nightly"), IsOk());

  const std::vector<v1::Drift> drifts = DriftOf(third);
  ASSERT_EQ(drifts.size(), 1);
  EXPECT_EQ(drifts[0].axes().size(), 1);
  EXPECT_EQ(drifts[0].previous_sweep_id(), first);
  EXPECT_EQ(drifts[0].previous_value(), 1.5);
  EXPECT_EQ(drifts[0].value(), 2);
}

TEST_F(SchedulesTest, DriftTakesAnyDouble) {
  using Limits = std::numeric_limits<double>;
  Night({0.1 + 0.2});
  EXPECT_EQ(DriftOf(Night({Limits::max(), Limits::max()})).at(0).previous_value(), 0.1 + 0.2);
  EXPECT_EQ(DriftOf(Night({Limits::denorm_min(), 0, 0})).at(0).previous_value(), Limits::max());
  EXPECT_EQ(DriftOf(Night({Limits::infinity(), 1})).at(0).value(), Limits::infinity());
  EXPECT_TRUE(std::isnan(DriftOf(Night({Limits::quiet_NaN(), 1})).at(0).value()));
  EXPECT_EQ(GaugeOf("erode_schedule_drift"), 1);
}

}  // namespace
}  // namespace erode
