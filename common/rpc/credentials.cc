#include "common/rpc/credentials.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <openssl/rand.h>

#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr std::string_view kSecretPrefix = "erode_";

fs::path ConfigFile(std::string_view name) {
  const fs::path home = Environment("HOME").value_or("/");
  return fs::path(Environment("XDG_CONFIG_HOME").value_or(home / ".config")) / "erode" / name;
}

absl::StatusOr<std::string> ReadToken() {
  const std::optional<std::string> named = Environment("ERODE_TOKEN_FILE");
  if (named.has_value() && named->starts_with(kSecretPrefix) && !fs::exists(*named)) {
    return BadInput("ERODE_TOKEN_FILE must name the file that holds a token, not the token");
  }
  const fs::path path = named.value_or(ConfigFile("token"));
  if (!fs::exists(path)) {
    return BadInput("a cluster needs a token, and there is none in ", path.string(),
                    "; ask its administrator for one, or set ERODE_TOKEN_FILE");
  }
  ERODE_ASSIGN_OR_RETURN(const std::string content, ReadSecretFile(path));
  const std::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(content, "\xEF\xBB\xBF"));
  if (!token.starts_with(kSecretPrefix) || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return BadInput(path.string(), " does not hold a token, which is one word that begins with ",
                    kSecretPrefix);
  }
  return std::string(token);
}

}  // namespace

absl::StatusOr<std::string> NewSecret() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    return absl::InternalError("the system gave no random numbers");
  }
  return absl::StrCat(kSecretPrefix,
                      absl::BytesToHexString(std::string(bytes.begin(), bytes.end())));
}

absl::StatusOr<std::string> ReadSecretFile(const fs::path& path) {
  ERODE_ASSIGN_OR_RETURN(std::string content, ReadFile(path, kMaxFileBytes));
  if ((fs::status(path).permissions() & fs::perms::others_read) != fs::perms::none) {
    return BadInput("any user may read ", path.string(), "; close it with chmod o-r");
  }
  return content;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ClientCredentials() {
  ERODE_ASSIGN_OR_RETURN(const std::string token, ReadToken());
  grpc::SslCredentialsOptions tls;
  const std::optional<std::string> named = Environment("ERODE_CA_FILE");
  if (const fs::path path = named.value_or(ConfigFile("ca.pem")); named || fs::exists(path)) {
    ERODE_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadFile(path, kMaxFileBytes));
    if (tls.pem_root_certs.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
      return BadInput(path.string(), " holds no certificate in PEM form");
    }
  }
  return grpc::CompositeChannelCredentials(grpc::SslCredentials(tls),
                                           grpc::AccessTokenCredentials(token));
}

}  // namespace erode
