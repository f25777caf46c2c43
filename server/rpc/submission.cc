#include "server/rpc/submission.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/str_join.h>

#include "common/spec/check.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr size_t kMaxSpecBytes = 32 << 20;
constexpr int64_t kMaxLimitSeconds = int64_t{365} * 24 * 3600;

// The path that a worker is to read, or nothing.
std::string_view WorkersPath(const Message& message) {
  using google::protobuf::DynamicCastMessage;
  if (const auto* model = DynamicCastMessage<v1::Model>(&message)) return model->source();
  const auto* input = DynamicCastMessage<v1::InputFile>(&message);
  return input != nullptr && input->files().empty() ? input->path() : std::string_view();
}

absl::Status CheckUnderRoots(std::string_view path, const v1::User& user) {
  const std::string folder = (std::filesystem::path(path) / "").lexically_normal();
  const auto holds = [&](const std::string& root) {
    return folder.starts_with((std::filesystem::path(root) / "").string());
  };
  if (!path.starts_with('/') || std::ranges::any_of(user.data_roots(), holds)) {
    return absl::OkStatus();
  }
  return BadInput(Quoted(path), " is outside the data roots of ", user.name(), " (",
                  user.data_roots().empty() ? "none" : absl::StrJoin(user.data_roots(), ", "),
                  "); an admin can grant one");
}

}  // namespace

absl::Status CheckSubmission(Accounts& accounts, const std::string& owner,
                             const v1::SweepSpec& spec) {
  if (spec.ByteSizeLong() > kMaxSpecBytes) return BadInput("spec: is larger than 32 MiB");
  ERODE_RETURN_IF_ERROR(CheckSpec(spec));
  ERODE_ASSIGN_OR_RETURN(const v1::User user, accounts.GetUser(owner));
  v1::SweepSpec visited = spec;
  return VisitMessages(visited, [&](const Message& message, const std::string& place) {
    return At(place, CheckUnderRoots(WorkersPath(message), user));
  });
}

absl::Status CheckOptions(const v1::SweepOptions& options) {
  if (options.priority() < -1000 || options.priority() > 1000) {
    return BadInput("options.priority: must be from -1000 to 1000");
  }
  if (options.max_workers() < 0) return BadInput("options.max_workers: is negative");
  const google::protobuf::Duration& limit = options.run_time_limit();
  const bool in_range = limit.seconds() >= 0 && limit.seconds() <= kMaxLimitSeconds &&
                        limit.nanos() >= (limit.seconds() == 0 ? 1'000'000 : 0) &&
                        limit.nanos() < 1'000'000'000;
  if (options.has_run_time_limit() && !in_range) {
    return BadInput("options.run_time_limit: must be from a millisecond to a year");
  }
  const std::string& kind = options.device_kind();
  if (kind.empty() || kind == "cpu" || kind == "cuda") return absl::OkStatus();
  return BadInput("options.device_kind: ", Quoted(kind), " is neither cpu nor cuda");
}

}  // namespace erode
