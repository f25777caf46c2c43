#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "erode/v1/schedule_service.pb.h"
#include "server/store/database.h"

namespace erode {

// Schedules and their firings. Thread-safe; all state is in the database, whose clock it goes by.
class ScheduleStore {
 public:
  explicit ScheduleStore(Database& database) : database_(database) {}

  // The name, options and spec must have been checked. Adding the very same again is harmless.
  absl::StatusOr<v1::Schedule> Create(const std::string& owner, const v1::Schedule& schedule,
                                      const v1::SweepSpec& spec);
  absl::StatusOr<v1::ListSchedulesResponse> List();
  absl::StatusOr<v1::Schedule> SetPaused(const std::string& owner, const std::string& name,
                                         bool paused);
  absl::StatusOr<v1::Sweep> FireNow(const std::string& owner, const std::string& name);
  absl::Status Delete(const std::string& owner, const std::string& name);

  // Fires each schedule whose time has come: once, however many times have passed and however
  // many coordinators call this. A firing is skipped if the sweep before it has not ended.
  absl::Status FireDue();

 private:
  Database& database_;
};

}  // namespace erode
