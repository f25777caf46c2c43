#include "client/admin/cluster_files.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "client/admin/certificates.h"
#include "client/admin/new_file.h"
#include "common/files.h"
#include "common/rpc/credentials.h"
#include "common/sha256.h"
#include "common/status.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAuthorityFile = "ca.pem";
constexpr std::string_view kAuthorityKeyFile = "ca.key";

struct Content {
  fs::path path;
  mode_t mode;
  std::string text;
};

absl::Status CreateAll(const std::vector<Content>& contents) {
  std::vector<NewFile> files;
  for (const Content& content : contents) {
    ERODE_RETURN_IF_ERROR(CreateFolder(fs::absolute(content.path).parent_path()));
    ERODE_ASSIGN_OR_RETURN(NewFile file, NewFile::Create(content.path, content.mode));
    ERODE_RETURN_IF_ERROR(files.emplace_back(std::move(file)).Write(content.text));
  }
  for (NewFile& file : files) file.Keep();
  return absl::OkStatus();
}

// `hosts` and loopback, each once.
std::vector<std::string> WithLoopback(std::vector<std::string> hosts) {
  hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
  std::vector<std::string> distinct;
  for (std::string& host : hosts) {
    absl::AsciiStrToLower(&host);
    if (std::ranges::find(distinct, host) == distinct.end()) distinct.push_back(host);
  }
  return distinct;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CreateClusterFiles(const fs::path& folder,
                                                            const std::vector<std::string>& hosts) {
  std::vector<std::string> covered = WithLoopback(hosts);
  ERODE_ASSIGN_OR_RETURN(const Authority authority, NewAuthority());
  ERODE_ASSIGN_OR_RETURN(const std::string key, NewKey());
  ERODE_ASSIGN_OR_RETURN(const std::string certificate, CertifyServer(authority, key, covered));
  const fs::path coordinator = folder / kCoordinatorFolder;
  std::vector<Content> contents = {{folder / kAuthorityKeyFile, kSecretMode, authority.key},
                                   {folder / kAuthorityFile, kPublicMode, authority.certificate},
                                   {coordinator / kKeyFile, kSecretMode, key},
                                   {coordinator / kCertificateFile, kPublicMode, certificate}};
  std::string digests;
  for (const std::string role : {"admin", "worker"}) {
    ERODE_ASSIGN_OR_RETURN(const std::string secret, NewSecret());
    contents.push_back({folder / (role + ".token"), kSecretMode, secret + "\n"});
    absl::StrAppend(&digests, Sha256Hex(secret), " ", role, " ", role, "\n");
  }
  contents.push_back({coordinator / kFirstTokensFile, kSecretMode, digests});
  ERODE_RETURN_IF_ERROR(CreateAll(contents));
  return covered;
}

absl::StatusOr<std::vector<std::string>> RenewCertificate(const fs::path& folder,
                                                          const std::vector<std::string>& hosts) {
  Authority authority;
  ERODE_ASSIGN_OR_RETURN(authority.certificate, ReadFile(folder / kAuthorityFile));
  ERODE_ASSIGN_OR_RETURN(authority.key, ReadSecretFile(folder / kAuthorityKeyFile));

  const fs::path certificate_file = folder / kCoordinatorFolder / kCertificateFile;
  std::vector<std::string> covered;
  if (hosts.empty() || fs::exists(certificate_file)) {
    ERODE_ASSIGN_OR_RETURN(const std::string old, ReadFile(certificate_file));
    ERODE_ASSIGN_OR_RETURN(covered, At(certificate_file.string(), HostsOf(old)));
  }
  covered.insert(covered.end(), hosts.begin(), hosts.end());
  covered = WithLoopback(std::move(covered));

  const fs::path key_file = folder / kCoordinatorFolder / kKeyFile;
  const bool has_key = fs::exists(key_file);
  ERODE_ASSIGN_OR_RETURN(const std::string key, has_key ? ReadSecretFile(key_file) : NewKey());
  ERODE_ASSIGN_OR_RETURN(const std::string certificate, CertifyServer(authority, key, covered));
  if (!has_key) ERODE_RETURN_IF_ERROR(CreateAll({{key_file, kSecretMode, key}}));
  ERODE_RETURN_IF_ERROR(WriteFile(certificate_file, certificate));
  return covered;
}

}  // namespace erode
