// X.509 certificates and their P-256 keys, all as PEM text.
#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace erode {

// The longest life that every common TLS client accepts.
inline constexpr absl::Duration kServerCertificateLife = absl::Hours(24 * 825);

struct Authority {
  std::string certificate;
  std::string key;
};

absl::StatusOr<std::string> NewKey();

// A self-signed authority, good for 20 years.
absl::StatusOr<Authority> NewAuthority();

// A certificate for a server that holds `key` and goes by `hosts`, which are DNS names or IP
// addresses.
absl::StatusOr<std::string> CertifyServer(const Authority& authority, const std::string& key,
                                          const std::vector<std::string>& hosts);

// The names and addresses that a server's certificate covers.
absl::StatusOr<std::vector<std::string>> HostsOf(const std::string& certificate);

}  // namespace erode
