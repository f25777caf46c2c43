// Checks of the names that become paths in the hub cache, whether the user or the hub gave them.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace erode::hub {

struct ModelId {
  std::string repository;
  std::string revision;
};

// Reads "[org/]name[@revision]". The revision defaults to "main".
absl::StatusOr<ModelId> ParseModelId(std::string_view id);

// Whether `path` is relative and stays inside whichever folder it is joined to.
bool IsInnerPath(std::string_view path);

bool IsCommit(std::string_view text);
bool IsSha256(std::string_view text);

// Whether `etag` can name a blob.
bool IsEtag(std::string_view etag);

}  // namespace erode::hub
