#pragma once

#include <thread>
#include <vector>

#include <absl/synchronization/notification.h>
#include <grpcpp/health_check_service_interface.h>

#include "server/coordinator.h"

namespace erode {

// What a coordinator does unasked, for as long as this lives: it expires leases, fires schedules
// and tidies. Any number of coordinators may do so side by side.
class Upkeep {
 public:
  Upkeep(Coordinator& coordinator, grpc::HealthCheckServiceInterface& health);
  ~Upkeep() { stopping_.Notify(); }

 private:
  // Each chore has a thread, so that a slow one holds up no other.
  void Repeat(absl::Duration interval, std::function<absl::Status()> chore);

  absl::Notification stopping_;
  std::vector<std::jthread> threads_;
};

}  // namespace erode
