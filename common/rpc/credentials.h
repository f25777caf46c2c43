// Tokens, and the files from which a program learns whom to trust and who it is.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <grpcpp/security/credentials.h>

namespace erode {

// The files of a coordinator's --credentials folder, which `erode admin init` makes.
inline constexpr std::string_view kCertificateFile = "server.pem";
inline constexpr std::string_view kKeyFile = "server.key";
// A line for each token: the SHA-256 of its secret in hex, its user and its role, between spaces.
inline constexpr std::string_view kFirstTokensFile = "first-tokens";

// The secret of a new token: "erode_" and 256 random bits in hex.
absl::StatusOr<std::string> NewSecret();

// Reads a file that holds a secret. Refuses one that any user may read.
absl::StatusOr<std::string> ReadSecretFile(const std::filesystem::path& path);

// TLS and a token. The token is in $ERODE_TOKEN_FILE, and the authority to trust in $ERODE_CA_FILE.
// Their defaults are `token` and `ca.pem` in ~/.config/erode; with no authority, the system's
// apply.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ClientCredentials();

}  // namespace erode
