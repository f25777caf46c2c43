#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "erode/v1/admin_service.pb.h"

namespace erode {

// Stands for the text of an error, which may quote a sweep's inputs.
inline constexpr std::string_view kWithheld = "only the sweep's owner may read this error";

// Who makes a call.
struct Caller {
  // Whoever can open the coordinator's private socket.
  static Caller Local() { return {"local", v1::ROLE_ADMIN, /*shared_worker=*/true}; }

  // Whether they may change what is `owner`'s, and read its private parts.
  bool Manages(std::string_view owner) const {
    return role == v1::ROLE_ADMIN || (role == v1::ROLE_USER && user == owner);
  }

  // As a worker: the only user whose tasks they may take, if there is such a limit.
  std::optional<std::string> Serves() const {
    return shared_worker ? std::nullopt : std::optional(user);
  }

  std::string user;
  v1::Role role = v1::ROLE_UNSPECIFIED;
  bool shared_worker = false;
};

}  // namespace erode
