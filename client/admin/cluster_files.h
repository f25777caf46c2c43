// The folder of a cluster's credentials: ca.pem, ca.key, admin.token, worker.token, and in
// coordinator/ all that a coordinator needs.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

namespace erode {

inline constexpr std::string_view kCoordinatorFolder = "coordinator";

// Makes all the files or none, and overwrites nothing. Returns the hosts that the coordinators'
// certificate covers: `hosts` and loopback.
absl::StatusOr<std::vector<std::string>> CreateClusterFiles(const std::filesystem::path& folder,
                                                            const std::vector<std::string>& hosts);

// Replaces the coordinators' certificate with a new one from the same authority, for the hosts of
// the old one and `hosts`, and returns them all. Their key stays, unless its file is missing.
absl::StatusOr<std::vector<std::string>> RenewCertificate(const std::filesystem::path& folder,
                                                          const std::vector<std::string>& hosts);

}  // namespace erode
