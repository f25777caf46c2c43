// The hub's HTTP interface.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "common/files.h"
#include "worker/data/hub/settings.h"

namespace cpr {
class Session;
}  // namespace cpr

namespace erode::hub {

// `commit` and `etag` have been checked, and are safe as file names.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;
  std::optional<int64_t> bytes;
};

// Reads one repository, reusing connections. Not thread-safe. Refusals are kInvalidArgument and
// other troubles kUnavailable. The token goes only to the endpoint's own scheme, host and port, and
// messages never quote the hub's answers, which could echo it.
class Client {
 public:
  Client(Settings settings, std::string repository);
  ~Client();

  // The commit that `revision` names, or nullopt if it has no `file`.
  absl::StatusOr<std::optional<std::string>> Pin(std::string_view revision, std::string_view file);

  // Returns nullopt if `commit` has no `file`.
  absl::StatusOr<std::optional<RemoteFile>> Describe(std::string_view commit,
                                                     std::string_view file);

  // Appends the content to `sink` and checks it. Calls `progress` with the bytes received so far,
  // at least once a second.
  absl::Status Download(const RemoteFile& file, AtomicFile& sink,
                        absl::FunctionRef<void(int64_t)> progress);

 private:
  std::string Url(std::string_view revision, std::string_view file) const;
  absl::Status Aim(const std::string& url);

  // Follows redirects until an answer satisfies `enough` or is the last. Returns what it learnt.
  absl::StatusOr<std::optional<RemoteFile>> Head(std::string_view revision, std::string_view file,
                                                 absl::FunctionRef<bool(const RemoteFile&)> enough);

  Settings settings_;
  std::string repository_;
  std::unique_ptr<cpr::Session> session_;
};

}  // namespace erode::hub
