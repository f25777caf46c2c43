#include "common/input_files.h"

#include <fcntl.h>

#include <algorithm>

#include "common/data_roots.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

bool IsClutter(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

class Lister {
 public:
  explicit Lister(fs::path top) : top_(std::move(top)) {}

  absl::StatusOr<InputListing> List() && {
    const absl::StatusOr<Descriptor> top = Descriptor::Open(top_, O_PATH);
    if (absl::IsNotFound(top.status())) return BadInput(Quoted(top_.string()), " does not exist");
    ERODE_RETURN_IF_ERROR(top.status());
    listing_.folder = fs::is_directory(PathOf(*top));
    ERODE_RETURN_IF_ERROR(listing_.folder ? AddFolder(top_, *top) : AddFile(top_, *top));
    if (listing_.files.empty()) return BadInput(top_.string(), " holds no files");
    std::ranges::sort(listing_.files, {}, &InputListing::File::path);
    return std::move(listing_);
  }

 private:
  absl::Status AddFolder(const fs::path& path, const Descriptor& folder) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(PathOf(folder), error)) {
      if (IsClutter(entry.path().filename().native())) continue;
      if (!entry.is_symlink() && !entry.is_regular_file() && !entry.is_directory()) continue;
      const fs::path inner = path / entry.path().filename();
      const absl::StatusOr<Descriptor> opened = Descriptor::Open(inner, O_PATH);
      if (entry.is_symlink() && (opened.ok() ? !fs::is_regular_file(PathOf(*opened))
                                             : absl::IsNotFound(opened.status()))) {
        return BadInput(inner.string(), " is a link, and not to a file");
      }
      ERODE_RETURN_IF_ERROR(opened.status());
      ERODE_RETURN_IF_ERROR(fs::is_directory(PathOf(*opened)) ? AddFolder(inner, *opened)
                                                              : AddFile(inner, *opened));
    }
    return error ? absl::ErrnoToStatus(error.value(), path.string()) : absl::OkStatus();
  }

  absl::Status AddFile(const fs::path& path, const Descriptor& file) {
    if (!fs::is_regular_file(PathOf(file))) {
      return BadInput(path.string(), " is neither a file nor a folder");
    }
    bytes_ += fs::file_size(PathOf(file));
    if (bytes_ > kMaxInputBytes) {
      return BadInput(Quoted(top_.string()), " is larger than ", kMaxInputBytes >> 20, " MiB");
    }
    if (listing_.files.size() == kMaxFolderFiles) {
      return BadInput(top_.string(), " holds over ", Count(kMaxFolderFiles, "file"));
    }
    const fs::path name = listing_.folder ? path.lexically_relative(top_) : path.filename();
    listing_.files.push_back({Printable(name.string()), path});
    return absl::OkStatus();
  }

  const fs::path top_;
  InputListing listing_;
  uintmax_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<InputListing> ListInput(const fs::path& path) {
  absl::StatusOr<InputListing> listing =
      Catching(absl::StatusCode::kInvalidArgument, [&] { return Lister(path).List(); });
  if (!listing.ok()) return BadInput(listing.status().message());
  return listing;
}

}  // namespace erode
