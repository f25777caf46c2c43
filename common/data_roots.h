// Keeps a worker's reading to the folders that a task's owner was granted.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "common/files.h"

namespace erode {

class DataRoots {
 public:
  // Opens nothing.
  DataRoots() = default;

  // Resolves the absolute `folders` now. A link on the way to one counts only if it belongs to root
  // or to this process's user, since a user could otherwise point their own root anywhere. Refusals
  // call the folders `name`.
  explicit DataRoots(const std::vector<std::string>& folders, std::string name = "your data roots");

  // Opens a file or folder for reading, or with O_PATH. Links are followed one name at a time and
  // never by the kernel, so changing one meanwhile gains nothing. A path that leaves the roots is
  // InvalidArgument, and nothing outside them has been looked at, so its existence stays unknown.
  absl::StatusOr<Descriptor> Open(const std::filesystem::path& path, int flags) const;

 private:
  bool Covers(const std::filesystem::path& resolved) const;

  std::string description_ = "your data roots";
  std::vector<std::filesystem::path> roots_;
  // The folders and links on the way to them.
  std::set<std::filesystem::path> approaches_;
};

// While it lives, Descriptor::Open and so ReadFile go through `roots` on this thread, and nothing
// can be written. With null, they are free again. They nest.
class Confinement {
 public:
  explicit Confinement(const DataRoots* roots);
  Confinement(const Confinement&) = delete;
  ~Confinement();

  // Null if the thread is free.
  static const DataRoots* Current();

 private:
  const DataRoots* outer_;
};

// Unlike std::filesystem::exists, this obeys a Confinement: what may not be read seems to exist.
bool MayExist(const std::filesystem::path& path);

// A path that leads to the open file itself, for libraries that take no descriptor.
std::filesystem::path PathOf(const Descriptor& file);

}  // namespace erode
