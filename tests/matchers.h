// Matchers for absl::Status and absl::StatusOr.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/match.h>
#include <gmock/gmock.h>

namespace erode {

inline absl::Status StatusIn(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusIn(const absl::StatusOr<T>& value) {
  return value.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusIn(arg);
  return arg.ok();
}

MATCHER_P(IsOkAndHolds, inner, "") {
  return arg.ok() && testing::ExplainMatchResult(inner, *arg, result_listener);
}

// InvalidArgument, with `reason` in its message.
MATCHER_P(IsRefused, reason, "") {
  const absl::Status status = StatusIn(arg);
  *result_listener << status;
  return absl::IsInvalidArgument(status) && absl::StrContains(status.message(), reason);
}

}  // namespace erode
