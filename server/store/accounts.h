#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/admin_service.pb.h"
#include "server/caller.h"
#include "server/store/database.h"

namespace erode {

// All that is kept of a token.
struct HashedToken {
  // The SHA-256 of its secret, which is too random to need a slower hash.
  std::string digest;
  std::string user;
  v1::Role role;
};

// "admin" for ROLE_ADMIN, and back. An unknown name gives ROLE_UNSPECIFIED.
std::string RoleName(v1::Role role);
v1::Role RoleNamed(std::string_view name);

// Fails unless `name` is fit to name a user or a schedule.
absl::Status CheckName(std::string_view name);

// Users and their tokens. Thread-safe; all state is in the database.
class Accounts {
 public:
  explicit Accounts(Database& database) : database_(database) {}

  // Fails with kUnauthenticated if the token is unknown or revoked.
  absl::StatusOr<Caller> Authenticate(std::string_view secret);

  // Adds the user too, if they are new. A token that is known stays as it is, even if revoked.
  absl::StatusOr<v1::Token> AddToken(const HashedToken& token);
  absl::StatusOr<v1::Token> RevokeToken(int64_t id);
  absl::StatusOr<v1::ListTokensResponse> ListTokens();

  absl::StatusOr<v1::User> GetUser(const std::string& name);
  absl::StatusOr<v1::User> UpdateUser(const v1::UpdateUserRequest& request);
  absl::StatusOr<v1::ListUsersResponse> ListUsers();

 private:
  Database& database_;
};

}  // namespace erode
