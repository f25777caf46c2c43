#pragma once

#include <cstdint>
#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <grpcpp/server_context.h>

#include "erode/v1/sweep_service.pb.h"
#include "server/caller.h"
#include "server/coordinator.h"

namespace erode {

// Who may make a call at all. Admins may make any.
enum class Access : uint8_t {
  kAdmin,
  // Users too.
  kChange,
  // Users and viewers.
  kRead,
  // Users and workers.
  kBlobs,
  // The same, with no limit on the rate: a refused heartbeat would cost a lease.
  kWork,
};

// Every call passes through this. Thread-safe.
class Gate {
 public:
  explicit Gate(Coordinator& coordinator) : coordinator_(coordinator) {}

  // Runs `body` if the caller has `access` and is within the rate limit, and counts the call.
  grpc::Status Serve(grpc::ServerContext* context, const std::string& method, Access access,
                     absl::FunctionRef<absl::Status(const Caller&)> body);

  // A call that lasts must ask this again, since its token may have been revoked.
  absl::StatusOr<Caller> Identify(const grpc::ServerContext& context);

 private:
  absl::Status Admit(const Caller& caller, const std::string& method, Access access);

  Coordinator& coordinator_;
};

// Takes from a sweep what only its owner and admins may read, unless `caller` is one of them.
void Restrict(const Caller& caller, v1::Sweep& sweep);

}  // namespace erode
