// Folders of pictures, one for each class, perhaps under train/ and test/.
#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <absl/strings/ascii.h>

#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/models/image/batch.h"
#include "worker/pipelines/file_kinds.h"
#include "worker/pipelines/image_corpus.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxClasses = 10'000;
// They must fit one blob.
constexpr int64_t kMaxPixelBytes = 1000 << 20;
// A file with one of these is meant as a picture, so it is not passed over if it cannot be read.
constexpr auto kExtensions =
    std::to_array<std::string_view>({".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif",
                                     ".tiff", ".webp", ".heic", ".avif", ".ppm", ".pgm"});

enum class Side : uint8_t { kUnmarked, kTraining, kValidation, kTest };

Side SideOf(std::string_view folder) {
  const std::string name = absl::AsciiStrToLower(folder);
  if (name == "train" || name == "training") return Side::kTraining;
  if (name == "val" || name == "valid" || name == "validation") return Side::kValidation;
  return name == "test" || name == "testing" ? Side::kTest : Side::kUnmarked;
}

bool IsPicture(const InputText& file) {
  const std::string extension = absl::AsciiStrToLower(fs::path(file.name).extension().string());
  return IsPng(file.text) || IsJpeg(file.text) || std::ranges::count(kExtensions, extension) > 0;
}

struct Entry {
  // The outermost of its folders that has not been accounted for, and the path below that.
  void Descend() {
    const size_t slash = rest.find('/');
    folder = rest.substr(0, slash);
    rest.erase(0, slash + 1);
  }
  bool nested() const { return rest.find('/') != std::string::npos; }

  const InputText* file;
  std::string folder;
  std::string rest;
  Side side = Side::kUnmarked;
};

// Leaves each picture's class in its `folder`.
absl::StatusOr<std::vector<Entry>> FindClasses(const ImageInput& input) {
  const fs::path top = (fs::path(input.path) / "").lexically_normal().parent_path().filename();
  std::vector<Entry> entries;
  for (const InputText& file : input.files) {
    if (input.folder && IsPicture(file))
      entries.push_back({&file, Printable(top.string()), file.name});
  }
  if (entries.empty()) return BadInput(Quoted(input.path), " is not a folder of PNG or JPEG");
  const auto enter = [](Entry& entry) {
    if (SideOf(entry.folder) != Side::kUnmarked) entry.side = SideOf(entry.folder);
    entry.Descend();
  };
  // A lone folder that is mostly subfolders is no class, and the pictures loose in it are strays.
  const auto is_with_first = [&](const Entry& entry) { return entry.folder == entries[0].folder; };
  while (std::ranges::all_of(entries, is_with_first) &&
         2 * std::ranges::count_if(entries, &Entry::nested) > std::ssize(entries)) {
    std::erase_if(entries, [](const Entry& entry) { return !entry.nested(); });
    std::ranges::for_each(entries, enter);
  }
  // A folder with no subfolders is a class even if it is named "train", as one of CIFAR-100's is.
  const auto is_sided = [](const Entry& entry) {
    return entry.nested() && SideOf(entry.folder) != Side::kUnmarked;
  };
  const auto sided = std::ranges::find_if(entries, is_sided);
  if (sided == entries.end()) return entries;
  if (const auto odd = std::ranges::find_if_not(entries, is_sided); odd != entries.end()) {
    return BadInput(Quoted(odd->file->name), " is not in a class's folder under train/, test/ or ",
                    "val/, as ", Quoted(sided->file->name),
                    " is; move it, or list the folders to use");
  }
  std::ranges::for_each(entries, enter);
  return entries;
}

absl::StatusOr<std::vector<Entry>> ListPictures(const std::vector<ImageInput>& inputs) {
  std::vector<Entry> entries;
  for (const ImageInput& input : inputs) {
    ERODE_ASSIGN_OR_RETURN(std::vector<Entry> found, FindClasses(input));
    std::ranges::move(found, std::back_inserter(entries));
  }
  const auto is_classless = [](const Entry& entry) {
    return SideOf(entry.folder) != Side::kUnmarked;
  };
  if (std::ranges::all_of(entries, is_classless)) {
    return BadInput(Quoted(entries[0].file->name), " has no class; give ",
                    Quoted(entries[0].folder), " a subfolder for each class");
  }
  if (std::ranges::count(entries, Side::kTest, &Entry::side) > 0) {
    std::erase_if(entries, [](const Entry& entry) { return entry.side == Side::kValidation; });
  }
  return entries;
}

// Crops the central square, and gives it a side of at most `size`, or else of just that.
Picture Fit(const Picture& picture, int size, bool enlarge) {
  const int side = std::min(picture.width, picture.height);
  const int fitted = enlarge ? size : std::min(side, size);
  const at::Tensor square =
      ResizeImages(at::from_blob(const_cast<char*>(picture.pixels.data()),
                                 {1, picture.height, picture.width, 3}, at::kByte)
                       .narrow(1, (picture.height - side) / 2, side)
                       .narrow(2, (picture.width - side) / 2, side),
                   fitted);
  return {fitted, fitted,
          std::string(static_cast<const char*>(square.const_data_ptr()), square.nbytes())};
}

absl::Status CheckRoom(int64_t images, int64_t side) {
  if (images * side * side * 3 <= kMaxPixelBytes) return absl::OkStatus();
  return BadInput(Count(images, "image"), " of ", side, " by ", side, " take over ",
                  kMaxPixelBytes >> 20, " MiB; give fewer, or a smaller `size`");
}

// Fills in the corpus's size, and its images' pixels and hashes.
absl::Status Decode(const std::vector<Entry>& entries, int size, const InputReader& reader,
                    ImageCorpus& corpus) {
  constexpr int64_t kAtOnce = 64;
  const int64_t count = std::ssize(entries);
  std::vector<Picture> squares(count);
  const auto decode = [&](int64_t i) -> absl::Status {
    const absl::StatusOr<Picture> picture = reader.DecodePicture(entries[i].file->text);
    if (!picture.ok()) return At(Quoted(entries[i].file->name), picture.status());
    corpus.images[i].hash = Sha256Hex(picture->pixels);
    squares[i] = Fit(*picture, size, /*enlarge=*/false);
    return absl::OkStatus();
  };
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const int64_t end = std::min(first + kAtOnce, count);
    std::array<absl::Status, kAtOnce> outcomes;
    at::parallel_for(first, end, 1, [&](int64_t from, int64_t to) {
      for (int64_t i = from; i < to; ++i) outcomes[i - first] = decode(i);
    });
    for (int64_t i = first; i < end; ++i) {
      ERODE_RETURN_IF_ERROR(outcomes[i - first]);
      corpus.size = i == 0 || squares[i].width == corpus.size ? squares[i].width : size;
    }
    ERODE_RETURN_IF_ERROR(CheckRoom(count, corpus.size));
  }
  for (int64_t i = 0; i < count; ++i) {
    if (squares[i].width != corpus.size) squares[i] = Fit(squares[i], size, /*enlarge=*/true);
    corpus.images[i].pixels = corpus.storage.emplace_back(std::move(squares[i].pixels));
  }
  return absl::OkStatus();
}

}  // namespace

bool HoldsPictures(const std::vector<ImageInput>& inputs) {
  int64_t picture_bytes = 0;
  int64_t binary_bytes = 0;
  for (const ImageInput& input : inputs) {
    for (const InputText& file : input.files) {
      if (input.folder && IsPicture(file)) picture_bytes += std::ssize(file.text) + 1;
      if (file.name.ends_with(".bin")) binary_bytes += std::ssize(file.text);
    }
  }
  return picture_bytes > binary_bytes;
}

absl::StatusOr<ImageCorpus> ReadImageFolders(const std::vector<ImageInput>& inputs, int size,
                                             const InputReader& reader) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<Entry> entries, ListPictures(inputs));
  std::map<std::string_view, int32_t> labels;
  for (const Entry& entry : entries) labels[entry.folder] = 0;
  if (std::ssize(labels) > kMaxClasses) {
    return BadInput("has ", labels.size(), " classes; the limit is ", kMaxClasses);
  }
  ImageCorpus corpus;
  for (auto& [name, label] : labels) {
    label = static_cast<int32_t>(corpus.classes.size());
    corpus.classes.emplace_back(name);
  }
  for (const Entry& entry : entries) {
    corpus.images.push_back({.label = labels[entry.folder],
                             .test = entry.side == Side::kTest || entry.side == Side::kValidation,
                             .file = entry.file->name});
  }
  ERODE_RETURN_IF_ERROR(Decode(entries, size, reader, corpus));
  return corpus;
}

}  // namespace erode
