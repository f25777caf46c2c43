#include "common/rpc/channel.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "common/rpc/credentials.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

absl::Status BadAddress(std::string_view address) {
  return BadInput(Quoted(address),
                  " is not a coordinator's address; expected HOST:PORT or unix:PATH");
}

absl::StatusOr<std::string> TcpTarget(std::string_view address) {
  const std::vector<std::string_view> parts = absl::StrSplit(address, ',');
  for (const std::string_view part : parts) {
    const size_t colon = part.rfind(':');
    uint32_t port = 0;
    if (colon == 0 || colon == std::string_view::npos || absl::StrContains(part, '/') ||
        !absl::SimpleAtoi(part.substr(colon + 1), &port) || port == 0 || port > 65535) {
      return BadAddress(part);
    }
    in_addr parsed{};
    const std::string host(part.substr(0, colon));
    if (parts.size() > 1 && inet_pton(AF_INET, host.c_str(), &parsed) != 1) {
      return BadInput(Quoted(host), " is not an IPv4 address, as each in a list must be; or give ",
                      "the coordinators one DNS name");
    }
  }
  return absl::StrCat(parts.size() > 1 ? "ipv4:" : "dns:///", address);
}

}  // namespace

absl::StatusOr<std::string> SocketAddress(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix:") || address.empty()) return BadAddress(address);
  const std::filesystem::path path = std::filesystem::absolute(address);
  const int folder = open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return absl::ErrnoToStatus(errno, path.parent_path().string());
  return absl::StrCat("unix:/proc/self/fd/", folder, "/", path.filename().string());
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Connect(std::string_view address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  if (address.starts_with("unix:")) {
    ERODE_ASSIGN_OR_RETURN(const std::string target, SocketAddress(address));
    return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  }
  ERODE_ASSIGN_OR_RETURN(const std::string target, TcpTarget(address));
  ERODE_ASSIGN_OR_RETURN(const auto credentials, ClientCredentials());
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY,
                      std::string(address.substr(0, address.find(','))));
  arguments.SetLoadBalancingPolicyName("round_robin");
  // So that a new channel does not inherit a connection that hangs.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // A node's https_proxy is there for downloads.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(target, credentials, arguments);
}

grpc::Status ToRpc(const absl::Status& status) {
  // The message travels in a header, and gRPC drops a call whose headers pass 8 KiB.
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, 2000))};
}

}  // namespace erode
