#include "common/rpc/channel.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include <absl/strings/strip.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {

absl::StatusOr<std::string> SocketAddress(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix:") || address.empty()) {
    return BadInput(Quoted(address), " is not a coordinator's address; expected unix:PATH");
  }
  const std::filesystem::path path = std::filesystem::absolute(address);
  const int folder = open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return absl::ErrnoToStatus(errno, path.parent_path().string());
  return absl::StrCat("unix:/proc/self/fd/", folder, "/", path.filename().string());
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Connect(std::string_view address) {
  ERODE_ASSIGN_OR_RETURN(const std::string target, SocketAddress(address));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
}

grpc::Status ToRpc(const absl::Status& status) {
  // The message travels in a header, and gRPC drops a call whose headers pass 8 KiB.
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, 2000))};
}

}  // namespace erode
