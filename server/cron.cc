#include "server/cron.h"

#include <algorithm>
#include <map>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

// The calendar repeats after 28 years, or after 40 around a century that is no leap year.
constexpr int kYearsToSearch = 41;

struct Field {
  std::string_view name;
  int min;
  int max;
  // Of the values from `min` on.
  std::string_view words;
};

absl::StatusOr<int> ParseValue(std::string_view text, const Field& field) {
  const std::vector<std::string_view> words = absl::StrSplit(field.words, ' ', absl::SkipEmpty());
  const auto word = std::ranges::find(words, text);
  if (word != words.end()) return field.min + static_cast<int>(word - words.begin());
  int value = 0;
  if (absl::SimpleAtoi(text, &value) && value >= field.min && value <= field.max) return value;
  return BadInput(Quoted(text), " is no ", field.name, "; expected ", field.min, " to ", field.max);
}

// `*`, `A` or `A-B`, with an optional `/STEP`.
absl::Status AddRange(std::string_view text, const Field& field, std::bitset<60>& values) {
  const size_t slash = text.find('/');
  const bool stepped = slash != std::string_view::npos;
  int step = 1;
  if (stepped &&
      (!absl::SimpleAtoi(text.substr(slash + 1), &step) || step < 1 || step > field.max)) {
    return BadInput(Quoted(text), " needs a step from 1 to ", field.max);
  }
  int first = field.min;
  int last = field.max;
  if (const std::string_view range = text.substr(0, slash); range != "*") {
    const size_t dash = range.find('-');
    ERODE_ASSIGN_OR_RETURN(first, ParseValue(range.substr(0, dash), field));
    if (dash != std::string_view::npos) {
      ERODE_ASSIGN_OR_RETURN(last, ParseValue(range.substr(dash + 1), field));
    } else if (!stepped) {
      last = first;
    }
  }
  // Sunday ends a week as well as beginning one.
  if (field.max == 7 && first > 0 && last == 0) last = 7;
  if (first > last) return BadInput(Quoted(text), " runs backwards");
  for (int value = first; value <= last; value += step) values.set(value);
  return absl::OkStatus();
}

absl::StatusOr<std::bitset<60>> ParseField(std::string_view text, const Field& field) {
  std::bitset<60> values;
  for (const std::string_view range : absl::StrSplit(text, ',')) {
    ERODE_RETURN_IF_ERROR(At("cron", AddRange(range, field, values)));
  }
  return values;
}

absl::StatusOr<absl::TimeZone> LoadZone(const std::string& name) {
  // Abseil would also take a file's path, or this machine's own zone.
  const bool plain =
      !name.starts_with('/') && name != "localtime" && std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || std::string_view("/_+-").find(c) != std::string_view::npos;
      });
  absl::TimeZone zone;
  if (plain && absl::LoadTimeZone(name, &zone)) return zone;
  return BadInput("time_zone: ", Quoted(name), " is unknown; expected a name like Europe/Berlin");
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view expression, const std::string& zone) {
  static const std::map<std::string, std::string> named = {{"@hourly", "0 * * * *"},
                                                           {"@daily", "0 0 * * *"},
                                                           {"@weekly", "0 0 * * 0"},
                                                           {"@monthly", "0 0 1 * *"}};
  if (expression.size() > 1000) return BadInput("cron: is over 1,000 bytes long");
  std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(expression));
  if (named.contains(text)) text = named.at(text);
  const std::vector<std::string_view> fields =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (fields.size() != 5) {
    return BadInput("cron: ", Quoted(expression),
                    " needs five fields: minute, hour, day of the month, month, day of the week");
  }
  Cron cron;
  ERODE_ASSIGN_OR_RETURN(cron.minutes_, ParseField(fields[0], {"minute", 0, 59}));
  ERODE_ASSIGN_OR_RETURN(cron.hours_, ParseField(fields[1], {"hour", 0, 23}));
  ERODE_ASSIGN_OR_RETURN(cron.days_, ParseField(fields[2], {"day of the month", 1, 31}));
  ERODE_ASSIGN_OR_RETURN(
      cron.months_,
      ParseField(fields[3], {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"}));
  ERODE_ASSIGN_OR_RETURN(cron.weekdays_, ParseField(fields[4], {"day of the week", 0, 7,
                                                                "sun mon tue wed thu fri sat"}));
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  ERODE_ASSIGN_OR_RETURN(cron.zone_, LoadZone(zone));
  if (!cron.NextOnClock(absl::CivilMinute(2000)).has_value()) {
    return BadInput("cron: ", Quoted(expression), " names no day that exists");
  }
  return cron;
}

absl::Time Cron::Next(absl::Time time) const {
  for (auto minute = NextOnClock(absl::ToCivilMinute(time, zone_)); minute.has_value();
       minute = NextOnClock(*minute)) {
    const absl::Time firing = absl::FromCivil(*minute, zone_);
    if (firing > time) return firing;
  }
  return absl::InfiniteFuture();
}

bool Cron::FiresOn(absl::CivilDay day) const {
  const bool by_date = days_[day.day()];
  const bool by_week = weekdays_[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return months_[day.month()] && (either_day_ ? by_date || by_week : by_date && by_week);
}

std::optional<absl::CivilMinute> Cron::NextOnClock(absl::CivilMinute after) const {
  for (absl::CivilMinute minute = after + 1; minute.year() <= after.year() + kYearsToSearch;) {
    if (!FiresOn(absl::CivilDay(minute))) {
      minute = absl::CivilDay(minute) + 1;
    } else if (hours_[minute.hour()] && minutes_[minute.minute()]) {
      return minute;
    } else {
      ++minute;
    }
  }
  return std::nullopt;
}

}  // namespace erode
