// The commands about a cluster's tokens and users.
#include <iostream>
#include <optional>

#include <absl/strings/str_join.h>

#include "client/admin/new_file.h"
#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/display/describe.h"
#include "client/session.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text_table.h"
#include "erode/v1/admin_service.grpc.pb.h"

namespace erode {
namespace {

using Admin = v1::AdminService::Stub;

struct Arguments {
  std::string user;
  bool json = false;
  // Of tokens.
  int64_t id = 0;
  std::string role;
  std::string output;
  // Of users.
  std::vector<std::string> add_roots;
  std::vector<std::string> remove_roots;
  std::optional<double> share;
};

// Local mode has no use for tokens, so whoever gets there has forgotten to name the cluster.
template <absl::StatusOr<int> (*kHandler)(Session&, const Arguments&)>
absl::StatusOr<int> OnCluster(const std::string& server, const Arguments& arguments) {
  if (server.empty()) return BadInput("tokens and users belong to a cluster; set ERODE_SERVER");
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  return kHandler(*session, arguments);
}

std::string RoleName(v1::Role role) {
  const auto* value = v1::Role_descriptor()->FindValueByNumber(role);
  return value != nullptr ? Spelling(*value) : "unknown";
}

std::string Describe(const v1::Token& token) {
  return absl::StrCat("token ", token.id(), " of ", Printable(token.user()), ", with role ",
                      RoleName(token.role()));
}

absl::StatusOr<int> AddToken(Session& session, const Arguments& arguments) {
  // The file comes first, so that no token is made with nowhere to go.
  std::optional<NewFile> file;
  if (arguments.output != "-") {
    ERODE_ASSIGN_OR_RETURN(NewFile made, NewFile::Create(arguments.output, kSecretMode));
    file.emplace(std::move(made));
  }
  v1::CreateTokenRequest request;
  request.set_user(arguments.user);
  v1::Role role{};
  v1::Role_Parse("ROLE_" + absl::AsciiStrToUpper(arguments.role), &role);
  request.set_role(role);
  ERODE_ASSIGN_OR_RETURN(const auto made, session.Call(&Admin::CreateToken, request));

  absl::Status written;
  if (file.has_value()) {
    written = file->Write(made.secret() + "\n");
  } else if (!(std::cout << made.secret() << '\n' << std::flush)) {
    written = absl::DataLossError("cannot write the output");
  }
  if (!written.ok()) {
    session.CallOn(&Admin::RevokeToken, made.token().id()).IgnoreError();
    return written;
  }
  if (file.has_value()) file->Keep();
  std::cerr << "Made " << Describe(made.token()) << ".\n";
  return 0;
}

absl::StatusOr<int> ListTokens(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto listed,
                         session.Call(&Admin::ListTokens, v1::ListTokensRequest()));
  std::vector<TextRow> rows = {{"token", "user", "role", "made", "revoked"}};
  for (const v1::Token& token : listed.tokens()) {
    rows.push_back({absl::StrCat(token.id()), token.user(), RoleName(token.role()),
                    DescribeTime(token.create_time()),
                    token.has_revoke_time() ? DescribeTime(token.revoke_time()) : ""});
  }
  std::cout << (arguments.json ? ToJson(listed, /*indent=*/true) : RenderTable(rows));
  return 0;
}

absl::StatusOr<int> RevokeToken(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto revoked, session.CallOn(&Admin::RevokeToken, arguments.id));
  std::cout << "Revoked " << Describe(revoked.token()) << ".\n";
  return 0;
}

template <typename Users>
std::string RenderUsers(const Users& users) {
  std::vector<TextRow> rows = {{"user", "share", "data roots"}};
  for (const v1::User& user : users) {
    rows.push_back({user.name(), FormatNumber(user.share()),
                    user.data_roots().empty() ? "none" : absl::StrJoin(user.data_roots(), ", ")});
  }
  return RenderTable(std::move(rows));
}

absl::StatusOr<int> ListUsers(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto listed,
                         session.Call(&Admin::ListUsers, v1::ListUsersRequest()));
  std::cout << (arguments.json ? ToJson(listed, /*indent=*/true) : RenderUsers(listed.users()));
  return 0;
}

absl::StatusOr<int> SetUser(Session& session, const Arguments& arguments) {
  v1::UpdateUserRequest request;
  request.set_name(arguments.user);
  request.mutable_add_data_roots()->Add(arguments.add_roots.begin(), arguments.add_roots.end());
  request.mutable_remove_data_roots()->Add(arguments.remove_roots.begin(),
                                           arguments.remove_roots.end());
  if (arguments.share.has_value()) request.set_share(*arguments.share);
  ERODE_ASSIGN_OR_RETURN(const auto updated, session.Call(&Admin::UpdateUser, request));
  std::cout << RenderUsers(std::array{updated.user()});
  return 0;
}

void AddTokenCommands(CommandLine& line, CLI::App& token) {
  const auto [command, arguments] =
      line.Add(token, "add", "Make a token, and its user if that is new", OnCluster<AddToken>);
  command.add_option("USER", arguments.user, "Up to 64 letters, digits and ._@-")
      ->required()
      ->check(ValidText());
  command.add_option("--role", arguments.role, "What it may do")
      ->required()
      ->check(CLI::IsMember({"admin", "user", "worker", "viewer"}));
  command.add_option("-o,--output", arguments.output, "A new file for the secret, or - for stdout")
      ->required()
      ->type_name("FILE");

  const auto list = line.Add(token, "list", "List the tokens", OnCluster<ListTokens>);
  AddJsonFlag(list.command, list.arguments.json);
  const auto revoke = line.Add(token, "revoke", "Revoke a token for good", OnCluster<RevokeToken>);
  revoke.command.add_option("ID", revoke.arguments.id, "From `token list`")->required();
}

void AddUserCommands(CommandLine& line, CLI::App& user) {
  const auto list = line.Add(user, "list", "List the users", OnCluster<ListUsers>);
  AddJsonFlag(list.command, list.arguments.json);

  const auto [command, arguments] =
      line.Add(user, "set", "Change a user's data roots or share", OnCluster<SetUser>);
  command.add_option("USER", arguments.user, "A user's name")->required()->check(ValidText());
  for (CLI::Option* roots :
       {command.add_option("--add-root", arguments.add_roots,
                           "Let workers read under this folder for the user; repeat it for more"),
        command.add_option("--remove-root", arguments.remove_roots, "Take a data root away")}) {
    roots->type_name("PATH")->allow_extra_args(false)->check(ValidText());
  }
  command.add_option("--share", arguments.share,
                     "Users who compete hold workers in proportion to this. At first 1");
}

}  // namespace

void AddAccountCommands(CommandLine& line, CLI::App& admin) {
  AddTokenCommands(line, CommandLine::AddFamily(admin, "token", "Add, list and revoke tokens"));
  AddUserCommands(line, CommandLine::AddFamily(admin, "user", "List and change users"));
}

}  // namespace erode
