#include "common/data_roots.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include <absl/functional/function_ref.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;
// O_DIRECTORY also makes an automounter mount the folder.
constexpr int kPassThrough = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
// In place of an errno.
constexpr int kForbidden = -1;

thread_local const DataRoots* current_roots = nullptr;

// Follows a path from "/", holding each folder open.
class Walk {
 public:
  // Nothing is looked at unless `may_enter` allows its resolved path.
  using MayEnter = absl::FunctionRef<bool(const fs::path&)>;
  enum class Links : uint8_t { kAny, kTrusted };

  // Returns 0, an errno, or kForbidden.
  int Follow(std::string_view path, MayEnter may_enter, Links links) {
    if (!path.starts_with('/') || absl::StrContains(path, '\0')) return kForbidden;
    if (path.size() >= PATH_MAX) return ENAMETOOLONG;
    folders_.emplace_back(open("/", kPassThrough));
    Prepend(path);
    while (!rest_.empty()) {
      const std::string name = std::move(rest_.front());
      rest_.pop_front();
      if (name == "..") {
        if (folders_.size() > 1) folders_.pop_back();
        reached_ = reached_.parent_path();
      } else if (name != ".") {
        if (!may_enter(reached_ / name)) return kForbidden;
        if (const int error = Enter(name, links); error != 0) return error;
      }
    }
    return 0;
  }

  // These are of where Follow has led.
  const fs::path& reached() const { return reached_; }
  Descriptor Open(int flags) const {
    return Descriptor(
        openat(folders_.back().number(), file_.c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
  }

 private:
  void Prepend(std::string_view path) {
    const std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
    rest_.insert(rest_.begin(), names.begin(), names.end());
    if (!path.starts_with('/')) return;
    folders_.resize(1);
    reached_ = "/";
  }

  int Enter(const std::string& name, Links links) {
    const int parent = folders_.back().number();
    if (Descriptor folder(openat(parent, name.c_str(), kPassThrough)); folder.number() >= 0) {
      folders_.push_back(std::move(folder));
      reached_ /= name;
      return 0;
    }
    const Descriptor entry(openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat facts{};
    if (entry.number() < 0 || fstat(entry.number(), &facts) != 0) return errno;
    if (!S_ISLNK(facts.st_mode)) {
      file_ = name;
      reached_ /= name;
      return rest_.empty() ? 0 : ENOTDIR;
    }
    if (links == Links::kTrusted && facts.st_uid != 0 && facts.st_uid != geteuid())
      return kForbidden;
    if (++links_followed_ > kMaxLinks) return ELOOP;
    std::array<char, PATH_MAX> target{};
    if (readlinkat(entry.number(), "", target.data(), target.size() - 1) < 0) return errno;
    Prepend(target.data());
    return 0;
  }

  std::deque<std::string> rest_;
  std::vector<Descriptor> folders_;
  fs::path reached_;
  // In the last of the folders.
  std::string file_ = ".";
  int links_followed_ = 0;
};

}  // namespace

DataRoots::DataRoots(const std::vector<std::string>& folders, std::string name)
    : description_(std::move(name)) {
  absl::StrAppend(&description_, ": ", folders.empty() ? "none" : absl::StrJoin(folders, ", "));
  const auto note = [&](const fs::path& step) {
    approaches_.insert(step);
    return true;
  };
  for (const std::string& folder : folders) {
    Walk walk;
    if (walk.Follow(folder, note, Walk::Links::kTrusted) == 0) roots_.push_back(walk.reached());
  }
}

bool DataRoots::Covers(const fs::path& resolved) const {
  return std::ranges::any_of(roots_, [&](const fs::path& root) {
    return std::ranges::mismatch(root, resolved).in1 == root.end();
  });
}

absl::StatusOr<Descriptor> DataRoots::Open(const fs::path& path, int flags) const {
  const auto may_enter = [&](const fs::path& step) {
    return Covers(step) || approaches_.contains(step);
  };
  Walk walk;
  const int error = walk.Follow(path.native(), may_enter, Walk::Links::kAny);
  if (error == kForbidden || (error == 0 && !Covers(walk.reached()))) {
    return BadInput(Printable(path.native()), ", with its links followed, is outside ",
                    description_);
  }
  if (error != 0) return absl::ErrnoToStatus(error, path.native());
  if ((flags & ~O_PATH) != O_RDONLY) return absl::ErrnoToStatus(EROFS, path.native());
  // A pipe would hold the worker for ever, and a device is not data.
  Descriptor file = walk.Open(flags | O_NONBLOCK | O_NOCTTY);
  struct stat facts{};
  if (file.number() < 0 || fstat(file.number(), &facts) != 0) {
    return absl::ErrnoToStatus(errno, path.native());
  }
  if (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)) return file;
  return BadInput(path.native(), " is neither a file nor a folder");
}

Confinement::Confinement(const DataRoots* roots) : outer_(std::exchange(current_roots, roots)) {}

Confinement::~Confinement() { current_roots = outer_; }

const DataRoots* Confinement::Current() { return current_roots; }

bool MayExist(const fs::path& path) {
  return !absl::IsNotFound(Descriptor::Open(path, O_PATH).status());
}

fs::path PathOf(const Descriptor& file) { return absl::StrCat("/proc/self/fd/", file.number()); }

}  // namespace erode
