#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <grpcpp/security/server_credentials.h>

#include "server/store/accounts.h"

namespace erode {

// A coordinator's folder from `erode admin init`.
struct Credentials {
  static absl::StatusOr<Credentials> Load(const std::filesystem::path& folder);

  std::shared_ptr<grpc::ServerCredentials> tls;
  absl::Time expiry;
  std::vector<HashedToken> first_tokens;
};

}  // namespace erode
