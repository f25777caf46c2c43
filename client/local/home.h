#pragma once

#include <filesystem>
#include <string>

#include <absl/status/statusor.h>

namespace erode {

// The folder that holds local mode's state.
class Home {
 public:
  // $ERODE_HOME, or else erode in the user's state folder, with a subfolder for each Slurm job.
  // Creates it if need be.
  static absl::StatusOr<Home> Open();

  // Fails if another host has claimed the home. File locks may not hold across hosts, and two
  // PostgreSQL servers on one folder would destroy it.
  absl::Status CheckHost() const;
  absl::Status ClaimForHost() const;
  void Disclaim() const;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path socket() const { return path_ / "api.sock"; }
  std::string address() const { return "unix:" + socket().string(); }
  std::filesystem::path log(const std::string& name) const {
    return path_ / "logs" / (name + ".log");
  }

  // Held while the stack is being started or stopped.
  std::filesystem::path control_lock() const { return path_ / "run" / "control.lock"; }
  // Shared by the commands that are using the stack.
  std::filesystem::path users_lock() const { return path_ / "run" / "users.lock"; }
  // Held by the supervisor, whose process id it contains.
  std::filesystem::path supervisor_lock() const { return path_ / "run" / "supervisor.lock"; }
  // Exists while the stack is to stay with no command using it.
  std::filesystem::path up_marker() const { return path_ / "run" / "up"; }

 private:
  explicit Home(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path owner_file() const { return path_ / "owner"; }

  std::filesystem::path path_;
};

}  // namespace erode
