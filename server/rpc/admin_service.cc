#include <absl/log/log.h>

#include "common/rpc/credentials.h"
#include "common/sha256.h"
#include "common/status.h"
#include "erode/v1/admin_service.grpc.pb.h"
#include "server/rpc/services.h"

namespace erode {
namespace {

class AdminService final : public v1::AdminService::Service {
 public:
  explicit AdminService(Coordinator& coordinator)
      : accounts_(coordinator.accounts), gate_(coordinator) {}

  grpc::Status CreateToken(grpc::ServerContext* context, const v1::CreateTokenRequest* request,
                           v1::CreateTokenResponse* response) override {
    return gate_.Serve(context, "CreateToken", Access::kAdmin, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(*response->mutable_secret(), NewSecret());
      ERODE_ASSIGN_OR_RETURN(
          *response->mutable_token(),
          accounts_.AddToken({Sha256Hex(response->secret()), request->user(), request->role()}));
      LOG(INFO) << caller.user << " made token " << response->token().id() << " for "
                << request->user() << " as " << RoleName(request->role());
      return absl::OkStatus();
    });
  }

  grpc::Status ListTokens(grpc::ServerContext* context, const v1::ListTokensRequest* /*request*/,
                          v1::ListTokensResponse* response) override {
    return gate_.Serve(context, "ListTokens", Access::kAdmin,
                       [&](const Caller&) { return Answer(response, accounts_.ListTokens()); });
  }

  grpc::Status RevokeToken(grpc::ServerContext* context, const v1::RevokeTokenRequest* request,
                           v1::RevokeTokenResponse* response) override {
    return gate_.Serve(context, "RevokeToken", Access::kAdmin, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(*response->mutable_token(), accounts_.RevokeToken(request->id()));
      LOG(INFO) << caller.user << " revoked token " << request->id();
      return absl::OkStatus();
    });
  }

  grpc::Status UpdateUser(grpc::ServerContext* context, const v1::UpdateUserRequest* request,
                          v1::UpdateUserResponse* response) override {
    return gate_.Serve(context, "UpdateUser", Access::kAdmin, [&](const Caller&) {
      return Answer(response->mutable_user(), accounts_.UpdateUser(*request));
    });
  }

  grpc::Status ListUsers(grpc::ServerContext* context, const v1::ListUsersRequest* /*request*/,
                         v1::ListUsersResponse* response) override {
    return gate_.Serve(context, "ListUsers", Access::kAdmin,
                       [&](const Caller&) { return Answer(response, accounts_.ListUsers()); });
  }

 private:
  Accounts& accounts_;
  Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Coordinator& coordinator) {
  return std::make_unique<AdminService>(coordinator);
}

}  // namespace erode
