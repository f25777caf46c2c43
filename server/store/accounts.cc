#include "server/store/accounts.h"

#include <filesystem>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "server/store/sql.h"

namespace erode {
namespace {

constexpr std::string_view kRolePrefix = "ROLE_";

// `condition` is the end of a SELECT.
v1::ListTokensResponse ReadTokens(Transaction& transaction, std::string_view condition,
                                  const pqxx::params& parameters = {}) {
  v1::ListTokensResponse found;
  for (const auto& [id, user, role, created, revoked] :
       transaction.query<int64_t, std::string, std::string, int64_t, std::optional<int64_t>>(
           absl::StrCat("SELECT id, user_name, role, micros(created_at), micros(revoked_at)"
                        " FROM tokens ",
                        condition),
           parameters)) {
    v1::Token& token = *found.add_tokens();
    token.set_id(id);
    token.set_user(user);
    token.set_role(RoleNamed(role));
    *token.mutable_create_time() = TimestampOf(created);
    if (revoked.has_value()) *token.mutable_revoke_time() = TimestampOf(*revoked);
  }
  return found;
}

v1::ListUsersResponse ReadUsers(Transaction& transaction, std::string_view condition,
                                const pqxx::params& parameters = {}) {
  v1::ListUsersResponse found;
  for (const auto& [name, roots, share] :
       transaction.query<std::string, std::vector<std::string>, double>(
           absl::StrCat("SELECT name, data_roots, share FROM users ", condition), parameters)) {
    v1::User& user = *found.add_users();
    user.set_name(name);
    user.mutable_data_roots()->Assign(roots.begin(), roots.end());
    user.set_share(share);
  }
  return found;
}

absl::StatusOr<v1::User> ReadUser(Transaction& transaction, const std::string& name,
                                  std::string_view locking = "") {
  const v1::ListUsersResponse found =
      ReadUsers(transaction, absl::StrCat("WHERE name = $1 ", locking), {Printable(name)});
  if (!found.users().empty()) return found.users(0);
  return absl::NotFoundError(absl::StrCat("there is no user ", Quoted(name)));
}

absl::StatusOr<std::string> NormalRoot(const std::string& root) {
  if (!root.starts_with('/') || root != Printable(root)) {
    return BadInput("the data root ", Quoted(root), " is not an absolute path");
  }
  return (std::filesystem::path(root) / "").lexically_normal().parent_path().string();
}

absl::StatusOr<std::vector<std::string>> ChangedRoots(const v1::User& user,
                                                      const v1::UpdateUserRequest& request) {
  std::set<std::string> roots(user.data_roots().begin(), user.data_roots().end());
  for (const std::string& given : request.remove_data_roots()) {
    ERODE_ASSIGN_OR_RETURN(const std::string root, NormalRoot(given));
    if (roots.erase(root) == 0) return BadInput(user.name(), " has no data root ", Quoted(root));
  }
  for (const std::string& given : request.add_data_roots()) {
    ERODE_ASSIGN_OR_RETURN(std::string root, NormalRoot(given));
    roots.insert(std::move(root));
  }
  return std::vector(roots.begin(), roots.end());
}

}  // namespace

std::string RoleName(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), kRolePrefix));
}

v1::Role RoleNamed(std::string_view name) {
  v1::Role role = v1::ROLE_UNSPECIFIED;
  v1::Role_Parse(absl::StrCat(kRolePrefix, absl::AsciiStrToUpper(name)), &role);
  return role;
}

absl::Status CheckName(std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._@-", c);
  };
  if (!name.empty() && name.size() <= 64 && std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return BadInput(Quoted(name), " is not a name of 1 to 64 letters, digits and ._@-");
}

absl::StatusOr<Caller> Accounts::Authenticate(std::string_view secret) {
  return database_.Read([&](Transaction& transaction) -> absl::StatusOr<Caller> {
    const pqxx::result found = transaction.exec(
        "SELECT user_name, role, revoked_at IS NOT NULL FROM tokens WHERE digest = $1",
        pqxx::params{Sha256Hex(secret)});
    if (found.empty()) return absl::UnauthenticatedError("the token is unknown");
    const auto [user, role, revoked] = found.one_row().as<std::string, std::string, bool>();
    if (revoked) return absl::UnauthenticatedError("the token has been revoked");
    return Caller{user, RoleNamed(role), RoleNamed(role) == v1::ROLE_WORKER};
  });
}

absl::StatusOr<v1::Token> Accounts::AddToken(const HashedToken& token) {
  ERODE_RETURN_IF_ERROR(At("user", CheckName(token.user)));
  if (token.user == Caller::Local().user && token.role != v1::ROLE_ADMIN) {
    return BadInput("user: local is the admin of the private socket; choose another name");
  }
  if (token.role == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(token.role)) {
    return BadInput("role: must be admin, user, worker or viewer");
  }
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Token> {
    transaction.exec("INSERT INTO users (name) VALUES ($1) ON CONFLICT DO NOTHING",
                     pqxx::params{token.user});
    // The SELECT keeps a coordinator's start from using up ids.
    transaction.exec(
        "INSERT INTO tokens (digest, user_name, role) SELECT $1, $2, $3"
        " WHERE NOT EXISTS (SELECT FROM tokens WHERE digest = $1) ON CONFLICT DO NOTHING",
        pqxx::params{token.digest, token.user, RoleName(token.role)});
    return ReadTokens(transaction, "WHERE digest = $1", {token.digest}).tokens(0);
  });
}

absl::StatusOr<v1::Token> Accounts::RevokeToken(int64_t id) {
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::Token> {
    transaction.exec("UPDATE tokens SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1",
                     pqxx::params{id});
    const v1::ListTokensResponse found = ReadTokens(transaction, "WHERE id = $1", {id});
    if (found.tokens().empty()) return NoSuch("token", id);
    return found.tokens(0);
  });
}

absl::StatusOr<v1::ListTokensResponse> Accounts::ListTokens() {
  return database_.Read([](Transaction& transaction) {
    return absl::StatusOr<v1::ListTokensResponse>(ReadTokens(transaction, "ORDER BY id"));
  });
}

absl::StatusOr<v1::User> Accounts::GetUser(const std::string& name) {
  return database_.Read([&](Transaction& transaction) { return ReadUser(transaction, name); });
}

absl::StatusOr<v1::User> Accounts::UpdateUser(const v1::UpdateUserRequest& request) {
  const bool fair = request.share() >= 0.001 && request.share() <= 1000;
  if (request.has_share() && !fair) return BadInput("share: must be from 0.001 to 1000");
  return database_.Transact([&](Transaction& transaction) -> absl::StatusOr<v1::User> {
    ERODE_ASSIGN_OR_RETURN(const v1::User user,
                           ReadUser(transaction, request.name(), "FOR NO KEY UPDATE"));
    ERODE_ASSIGN_OR_RETURN(const std::vector<std::string> roots, ChangedRoots(user, request));
    transaction.exec("UPDATE users SET data_roots = $2, share = $3 WHERE name = $1",
                     pqxx::params{transaction, user.name(), roots,
                                  request.has_share() ? request.share() : user.share()});
    return ReadUser(transaction, user.name());
  });
}

absl::StatusOr<v1::ListUsersResponse> Accounts::ListUsers() {
  return database_.Read([](Transaction& transaction) {
    return absl::StatusOr<v1::ListUsersResponse>(ReadUsers(transaction, "ORDER BY name"));
  });
}

}  // namespace erode
