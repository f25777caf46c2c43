#include "server/cron.h"

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/matchers.h"

namespace erode {
namespace {

using testing::ElementsAre;

// The first `count` firings after a time, all in UTC.
std::vector<std::string> Firings(const std::string& expression, const std::string& zone,
                                 const std::string& after, int count) {
  const std::string format = "%Y-%m-%d %H:%M";
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(format, after, &time, nullptr));
  const Cron cron = Cron::Parse(expression, zone).value();
  std::vector<std::string> firings(count);
  for (std::string& firing : firings) {
    time = cron.Next(time);
    firing = absl::FormatTime(format, time, absl::UTCTimeZone());
  }
  return firings;
}

// Berlin's clocks go from 02:00 to 03:00 at 01:00 UTC on 28 March 2027, and back on 31 October.
TEST(CronTest, ATimeThatIsSkippedFiresAtTheChange) {
  EXPECT_THAT(Firings("30 2 * * *", "Europe/Berlin", "2027-03-27 00:00", 3),
              ElementsAre("2027-03-27 01:30", "2027-03-28 01:00", "2027-03-29 00:30"));
  EXPECT_THAT(Firings("*/30 * * * *", "Europe/Berlin", "2027-03-28 00:00", 3),
              ElementsAre("2027-03-28 00:30", "2027-03-28 01:00", "2027-03-28 01:30"));
}

TEST(CronTest, ATimeThatIsRepeatedFiresOnce) {
  EXPECT_THAT(Firings("30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", 2),
              ElementsAre("2027-10-31 00:30", "2027-11-01 01:30"));
  EXPECT_THAT(Firings("30 2 * * *", "Europe/Berlin", "2027-10-31 01:10", 1),
              ElementsAre("2027-11-01 01:30"));
}

TEST(CronTest, ADailyTimeFiresOnceOnEachDayOfAYear) {
  for (const char* name : {"America/New_York", "America/Santiago", "Australia/Lord_Howe"}) {
    absl::TimeZone zone;
    ASSERT_TRUE(absl::LoadTimeZone(name, &zone));
    for (const char* expression : {"0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"}) {
      const Cron cron = Cron::Parse(expression, name).value();
      absl::Time time = absl::FromCivil(absl::CivilDay(2027), zone) - absl::Seconds(1);
      for (absl::CivilDay day(2027); day.year() == 2027; ++day) {
        time = cron.Next(time);
        ASSERT_EQ(absl::ToCivilDay(time, zone), day) << name << ' ' << expression;
      }
    }
  }
}

// 4 January 2027 is a Monday.
TEST(CronTest, FieldsAreReadAsCronReadsThem) {
  const auto days = [](const char* expression) {
    return Firings(expression, "UTC", "2027-01-04 12:00", 3);
  };
  EXPECT_THAT(days("0 2 * * SAT-sun"),
              ElementsAre("2027-01-09 02:00", "2027-01-10 02:00", "2027-01-16 02:00"));
  EXPECT_THAT(days("0 0 13 * 5"),
              ElementsAre("2027-01-08 00:00", "2027-01-13 00:00", "2027-01-15 00:00"));
  EXPECT_THAT(days(" 10-50/25,7 9 1\tmar * "),
              ElementsAre("2027-03-01 09:07", "2027-03-01 09:10", "2027-03-01 09:35"));
  EXPECT_THAT(days("0 0 29 2 *"),
              ElementsAre("2028-02-29 00:00", "2032-02-29 00:00", "2036-02-29 00:00"));
  EXPECT_EQ(days("@weekly"), days("0 0 * * 7"));
}

TEST(CronTest, MistakesAreNamed) {
  EXPECT_THAT(Cron::Parse("0 2 * *", "UTC"), IsRefused("needs five fields"));
  EXPECT_THAT(Cron::Parse("0 24 * * *", "UTC"), IsRefused("is no hour"));
  EXPECT_THAT(Cron::Parse("0, 2 * * *", "UTC"), IsRefused("is no minute"));
  EXPECT_THAT(Cron::Parse("*/0 * * * *", "UTC"), IsRefused("needs a step"));
  EXPECT_THAT(Cron::Parse("0 22-2 * * *", "UTC"), IsRefused("runs backwards"));
  EXPECT_THAT(Cron::Parse("0 0 30 feb *", "UTC"), IsRefused("no day that exists"));
  for (const char* zone : {"Mars/Olympus", "/etc/localtime", "../zoneinfo/UTC", "localtime", ""}) {
    EXPECT_THAT(Cron::Parse("@daily", zone), IsRefused("time_zone")) << zone;
  }
}

}  // namespace
}  // namespace erode
