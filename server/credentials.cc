#include "server/credentials.h"

#include <ctime>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <openssl/pem.h>

#include "common/files.h"
#include "common/rpc/credentials.h"
#include "common/status.h"

namespace erode {
namespace {

template <typename T>
std::unique_ptr<T, void (*)(T*)> ReadPem(const std::string& pem,
                                         T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                         void (*release)(T*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return {read(input.get(), nullptr, no_password, nullptr), release};
}

// gRPC would only say that it cannot listen.
absl::StatusOr<absl::Time> CheckPair(const std::string& certificate_pem,
                                     const std::string& key_pem) {
  const auto certificate = ReadPem(certificate_pem, PEM_read_bio_X509, X509_free);
  const auto key = ReadPem(key_pem, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  std::tm end{};
  if (certificate == nullptr || !ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end)) {
    return BadInput(kCertificateFile, " holds no certificate in PEM form");
  }
  if (key == nullptr || X509_check_private_key(certificate.get(), key.get()) != 1) {
    return BadInput(kKeyFile, " is not the key of ", kCertificateFile, ", unencrypted");
  }
  const absl::Time expiry = absl::FromTM(end, absl::UTCTimeZone());
  if (expiry < absl::Now()) return BadInput(kCertificateFile, " has expired");
  return expiry;
}

absl::StatusOr<std::vector<HashedToken>> ParseFirstTokens(std::string_view text) {
  std::vector<HashedToken> tokens;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.size() != 3 || words[0].size() != 64 ||
        !std::ranges::all_of(words[0], absl::ascii_isxdigit)) {
      return BadInput(kFirstTokensFile, " has a line that is not a SHA-256, a user and a role");
    }
    tokens.push_back({absl::AsciiStrToLower(words[0]), words[1], RoleNamed(words[2])});
  }
  return tokens;
}

}  // namespace

absl::StatusOr<Credentials> Credentials::Load(const std::filesystem::path& folder) {
  ERODE_ASSIGN_OR_RETURN(const std::string certificate, ReadFile(folder / kCertificateFile));
  ERODE_ASSIGN_OR_RETURN(const std::string key, ReadSecretFile(folder / kKeyFile));
  ERODE_ASSIGN_OR_RETURN(const std::string tokens, ReadFile(folder / kFirstTokensFile));
  Credentials loaded;
  ERODE_ASSIGN_OR_RETURN(loaded.expiry, At(folder.string(), CheckPair(certificate, key)));
  ERODE_ASSIGN_OR_RETURN(loaded.first_tokens, At(folder.string(), ParseFirstTokens(tokens)));
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({key, certificate});
  loaded.tls = grpc::SslServerCredentials(options);
  return loaded;
}

}  // namespace erode
