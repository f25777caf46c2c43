#include "client/local/home.h"

#include <unistd.h>

#include <absl/strings/ascii.h>

#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

std::filesystem::path ChoosePath() {
  if (const auto given = Environment("ERODE_HOME")) return *given;
  const std::filesystem::path state =
      Environment("XDG_STATE_HOME").value_or(Environment("HOME").value_or(".") + "/.local/state");
  if (const auto job = Environment("SLURM_JOB_ID")) return state / "erode" / ("job-" + *job);
  return state / "erode";
}

}  // namespace

absl::StatusOr<Home> Home::Open() {
  Home home(std::filesystem::absolute(ChoosePath()));
  for (const char* name : {"logs", "postgres", "run"}) {
    ERODE_RETURN_IF_ERROR(CreateFolder(home.path_ / name));
    std::filesystem::permissions(home.path_ / name, std::filesystem::perms::owner_all);
  }
  return home;
}

absl::Status Home::CheckHost() const {
  const absl::StatusOr<std::string> text = ReadFile(owner_file());
  if (absl::IsNotFound(text.status())) return absl::OkStatus();
  ERODE_RETURN_IF_ERROR(text.status());
  const std::string_view owner = absl::StripAsciiWhitespace(*text);
  if (owner == HostName()) return absl::OkStatus();
  return BadInput(path_.string(), " is in use on host ", Quoted(owner),
                  "; run erode there or set another "
                  "ERODE_HOME. If no erode is running there, delete ",
                  owner_file().string());
}

absl::Status Home::ClaimForHost() const {
  // Unlike a lock, making a link is atomic on NFS.
  const std::filesystem::path draft = absl::StrCat(owner_file().string(), ".", HostName());
  ERODE_RETURN_IF_ERROR(WriteFile(draft, HostName() + "\n"));
  const int error = link(draft.c_str(), owner_file().c_str()) == 0 ? 0 : errno;
  unlink(draft.c_str());
  if (error != 0 && error != EEXIST) return absl::ErrnoToStatus(error, owner_file().string());
  return CheckHost();
}

void Home::Disclaim() const { unlink(owner_file().c_str()); }

}  // namespace erode
