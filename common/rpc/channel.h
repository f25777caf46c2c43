// Addresses, channels and statuses of gRPC.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/clock.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

namespace erode {

inline constexpr int kMaxMessageBytes = 256 << 20;
// How often each end of a TCP connection checks that the other is still there.
inline constexpr int kPingMilliseconds = 10'000;
// How the refusal begins of a caller who is over the limit on the rate of requests.
inline constexpr std::string_view kTooManyRequests = "too many requests";

// Turns "unix:PATH" into an address for gRPC that works however long PATH is and whatever
// characters it holds. The socket's folder stays open for the life of the process.
absl::StatusOr<std::string> SocketAddress(std::string_view address);

// A channel to the coordinators at "unix:PATH", "HOST:PORT" or "IPV4:PORT,IPV4:PORT". Over TCP it
// uses ClientCredentials, and spreads calls over the addresses that answer. It connects on first
// use, and again after an outage.
absl::StatusOr<std::shared_ptr<grpc::Channel>> Connect(std::string_view address);

inline absl::Status FromRpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToRpc(const absl::Status& status);

// Whether a call failed because the coordinator or its database is away or busy, so that it may
// work later.
inline bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status) ||
         (absl::IsResourceExhausted(status) && status.message().starts_with(kTooManyRequests));
}

// Makes one unary call.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(Stub& stub,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request, absl::Duration timeout) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  Response response;
  if (const grpc::Status status = (stub.*method)(&context, request, &response); !status.ok()) {
    return FromRpc(status);
  }
  return response;
}

}  // namespace erode
