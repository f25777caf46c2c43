#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace erode {

// The times at which a schedule fires.
class Cron {
 public:
  // `expression` is five fields, or a name such as @daily. `zone` is as in Europe/Berlin.
  // Refuses an expression that never fires.
  static absl::StatusOr<Cron> Parse(std::string_view expression, const std::string& zone);

  // The first firing after `time`. A clock time that is skipped fires when the clock changes, and
  // one that is repeated fires the first time.
  absl::Time Next(absl::Time time) const;

 private:
  using Values = std::bitset<60>;

  Cron() = default;

  bool FiresOn(absl::CivilDay day) const;
  std::optional<absl::CivilMinute> NextOnClock(absl::CivilMinute after) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  // From Sunday.
  Values weekdays_;
  // Both kinds of day are given, and then either will do.
  bool either_day_ = false;
  absl::TimeZone zone_;
};

}  // namespace erode
