#include "client/admin/certificates.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Bio = Owned<BIO, BIO_free_all>;
using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
// Each is its number and its value, as in openssl.cnf.
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr absl::Duration kAuthorityLife = absl::Hours(24 * 365 * 20);
// A certificate starts this early, for machines whose clocks are behind.
constexpr absl::Duration kClockSlack = absl::Hours(24);

absl::Status OpenSslError() {
  std::array<char, 256> text{};
  ERR_error_string_n(ERR_get_error(), text.data(), text.size());
  return absl::InternalError(absl::StrCat("OpenSSL failed: ", text.data()));
}

Bio Reading(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

absl::StatusOr<Key> ReadKey(const std::string& text) {
  Key key(PEM_read_bio_PrivateKey(Reading(text).get(), nullptr, nullptr, nullptr));
  if (key == nullptr) return BadInput("a key is not in PEM form");
  return key;
}

absl::StatusOr<Certificate> ReadCertificate(const std::string& text) {
  Certificate certificate(PEM_read_bio_X509(Reading(text).get(), nullptr, nullptr, nullptr));
  if (certificate == nullptr) return BadInput("a certificate is not in PEM form");
  return certificate;
}

// What `write` puts into the BIO that it is given.
template <typename Write>
absl::StatusOr<std::string> Written(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (bio == nullptr || write(bio.get()) != 1) return OpenSslError();
  std::string text(BIO_ctrl_pending(bio.get()), '\0');
  BIO_read(bio.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

// With no `issuer`, the certificate is its own.
absl::StatusOr<std::string> Certify(const std::string& name, EVP_PKEY* key, absl::Duration life,
                                    const Extensions& extensions, X509* issuer, EVP_PKEY* signer) {
  const Certificate owned(X509_new());
  X509* const made = owned.get();
  if (issuer == nullptr) issuer = made;
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const time_t start = time(nullptr) - absl::ToInt64Seconds(kClockSlack);
  bool ok =
      made != nullptr && serial != nullptr && X509_set_version(made, X509_VERSION_3) &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) &&
      ASN1_TIME_set(X509_getm_notBefore(made), start) &&
      ASN1_TIME_set(X509_getm_notAfter(made), start + absl::ToInt64Seconds(life)) &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) && X509_set_pubkey(made, key);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [number, value] : extensions) {
    if (!ok) break;
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, number, value.c_str()));
    ok = extension != nullptr && X509_add_ext(made, extension.get(), -1);
  }
  if (!ok || X509_sign(made, signer, EVP_sha256()) <= 0) return OpenSslError();
  return Written([&](BIO* bio) { return PEM_write_bio_X509(bio, made); });
}

bool IsDnsLabel(std::string_view label) {
  return !label.empty() && label.size() < 64 &&
         std::ranges::all_of(
             label, [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
}

// "IP:10.0.0.1" or "DNS:head".
absl::StatusOr<std::string> AlternativeName(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1 ||
      inet_pton(AF_INET6, host.c_str(), &address) == 1) {
    return "IP:" + host;
  }
  const std::vector<std::string_view> labels = absl::StrSplit(absl::StripPrefix(host, "*."), '.');
  if (host.size() > 253 || !std::ranges::all_of(labels, IsDnsLabel)) {
    return BadInput(Quoted(host), " is not a DNS name or an IP address; give it without a port");
  }
  return "DNS:" + host;
}

}  // namespace

absl::StatusOr<std::string> NewKey() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (key == nullptr) return OpenSslError();
  return Written([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

absl::StatusOr<Authority> NewAuthority() {
  Authority authority;
  ERODE_ASSIGN_OR_RETURN(authority.key, NewKey());
  ERODE_ASSIGN_OR_RETURN(const Key key, ReadKey(authority.key));
  ERODE_ASSIGN_OR_RETURN(authority.certificate,
                         Certify("erode authority", key.get(), kAuthorityLife,
                                 {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                  {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                  {NID_subject_key_identifier, "hash"}},
                                 /*issuer=*/nullptr, key.get()));
  return authority;
}

absl::StatusOr<std::string> CertifyServer(const Authority& authority, const std::string& key,
                                          const std::vector<std::string>& hosts) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    ERODE_ASSIGN_OR_RETURN(names.emplace_back(), AlternativeName(host));
  }
  ERODE_ASSIGN_OR_RETURN(const Certificate issuer, ReadCertificate(authority.certificate));
  ERODE_ASSIGN_OR_RETURN(const Key signer, ReadKey(authority.key));
  ERODE_ASSIGN_OR_RETURN(const Key server_key, ReadKey(key));
  if (X509_check_private_key(issuer.get(), signer.get()) != 1) {
    return BadInput("the authority's key does not belong to its certificate");
  }
  return Certify("erode coordinator", server_key.get(), kServerCertificateLife,
                 {{NID_basic_constraints, "critical,CA:FALSE"},
                  {NID_key_usage, "critical,digitalSignature"},
                  {NID_ext_key_usage, "serverAuth"},
                  {NID_subject_key_identifier, "hash"},
                  {NID_authority_key_identifier, "keyid"},
                  {NID_subject_alt_name, absl::StrJoin(names, ",")}},
                 issuer.get(), signer.get());
}

absl::StatusOr<std::vector<std::string>> HostsOf(const std::string& certificate) {
  ERODE_ASSIGN_OR_RETURN(const Certificate read, ReadCertificate(certificate));
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(read.get(), NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> hosts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const unsigned char* bytes = ASN1_STRING_get0_data(value);
    const int size = ASN1_STRING_length(value);
    if (type == GEN_DNS) {
      hosts.emplace_back(bytes, bytes + size);
    } else if (std::array<char, INET6_ADDRSTRLEN> text{}; size == 4 || size == 16) {
      hosts.emplace_back(
          inet_ntop(size == 4 ? AF_INET : AF_INET6, bytes, text.data(), text.size()));
    }
  }
  return hosts;
}

}  // namespace erode
