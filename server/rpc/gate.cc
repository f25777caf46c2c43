#include "server/rpc/gate.h"

#include <absl/log/log.h>
#include <absl/strings/match.h>
#include <absl/time/clock.h>

#include "common/rpc/channel.h"
#include "common/status.h"

namespace erode {
namespace {

bool Allows(Access access, v1::Role role) {
  switch (role) {
    case v1::ROLE_ADMIN:
      return true;
    case v1::ROLE_USER:
      return access != Access::kAdmin;
    case v1::ROLE_VIEWER:
      return access == Access::kRead;
    case v1::ROLE_WORKER:
      return access == Access::kBlobs || access == Access::kWork;
    default:
      return false;
  }
}

}  // namespace

grpc::Status Gate::Serve(grpc::ServerContext* context, const std::string& method, Access access,
                         absl::FunctionRef<absl::Status(const Caller&)> body) {
  const absl::Time start = absl::Now();
  const absl::Status status = Catching(absl::StatusCode::kInternal, [&] {
    ERODE_ASSIGN_OR_RETURN(const Caller caller, Identify(*context));
    ERODE_RETURN_IF_ERROR(Admit(caller, method, access));
    return body(caller);
  });
  coordinator_.metrics->ObserveCall(method, status.code(),
                                    absl::ToDoubleSeconds(absl::Now() - start));
  LOG_IF(ERROR, absl::IsInternal(status)) << method << ": " << status;
  return ToRpc(status);
}

absl::StatusOr<Caller> Gate::Identify(const grpc::ServerContext& context) {
  if (context.peer().starts_with("unix:")) return Caller::Local();
  constexpr std::string_view kScheme = "Bearer ";
  if (const auto found = context.client_metadata().find("authorization");
      found != context.client_metadata().end()) {
    const std::string_view value(found->second.data(), found->second.size());
    if (absl::StartsWithIgnoreCase(value, kScheme)) {
      return coordinator_.accounts.Authenticate(value.substr(kScheme.size()));
    }
  }
  return absl::UnauthenticatedError("the call needs the metadata \"authorization: Bearer TOKEN\"");
}

absl::Status Gate::Admit(const Caller& caller, const std::string& method, Access access) {
  if (!Allows(access, caller.role)) {
    return absl::PermissionDeniedError(
        absl::StrCat("a ", RoleName(caller.role), "'s token may not call ", method));
  }
  if (caller.shared_worker || access == Access::kWork ||
      coordinator_.limiter.Admit(caller.user, absl::Now())) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(absl::StrCat(kTooManyRequests,
                                                   ": the limit for each user is ",
                                                   coordinator_.limiter.per_second(), " a second"));
}

void Restrict(const Caller& caller, v1::Sweep& sweep) {
  if (caller.Manages(sweep.owner())) return;
  sweep.set_restricted(true);
  if (!sweep.error().empty()) sweep.set_error(kWithheld);
  for (v1::Sweep::RunError& error : *sweep.mutable_run_errors()) error.set_message(kWithheld);
}

}  // namespace erode
