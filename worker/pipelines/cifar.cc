// CIFAR's binary format: for each image one or two labels, then its red, green and blue planes.
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/file_kinds.h"
#include "worker/pipelines/image_corpus.h"

namespace erode {
namespace {

constexpr int kSide = 32;
constexpr size_t kPlaneBytes = size_t{kSide} * kSide;
constexpr size_t kImageBytes = 3 * kPlaneBytes;
constexpr std::string_view kAdvice =
    "; give CIFAR's binary version, unpacked, or a folder with a subfolder of PNG or JPEG for each "
    "class";

// One way to read a file's labels.
struct Scheme {
  size_t record_bytes() const { return label_bytes + kImageBytes; }

  size_t label_bytes;
  size_t offset;
  int classes;
  std::string_view names_file;
};

constexpr Scheme kTen = {1, 0, 10, "batches.meta.txt"};
constexpr Scheme kCoarse = {2, 0, 20, "coarse_label_names.txt"};
constexpr Scheme kFine = {2, 1, 100, "fine_label_names.txt"};

std::string BaseName(const InputText& file) {
  return absl::AsciiStrToLower(std::filesystem::path(file.name).filename().string());
}

bool Fits(std::string_view bytes, const Scheme& scheme) {
  if (bytes.empty() || bytes.size() % scheme.record_bytes() != 0) return false;
  for (size_t at = scheme.offset; at < bytes.size(); at += scheme.record_bytes()) {
    if (std::cmp_greater_equal(static_cast<uint8_t>(bytes[at]), scheme.classes)) return false;
  }
  return true;
}

absl::StatusOr<const Scheme*> SchemeOf(const InputText& file, v1::LabelledImages::Labels labels) {
  const bool coarse = labels == v1::LabelledImages::LABELS_COARSE;
  const std::string_view bytes = file.text;
  if (Fits(bytes, kTen)) {
    if (coarse) return BadInput(Quoted(file.name), " is CIFAR-10, which has no coarse labels");
    return &kTen;
  }
  if (Fits(bytes, kCoarse) && Fits(bytes, kFine)) return coarse ? &kCoarse : &kFine;
  if (const auto kind = GuessKind(bytes)) {
    return BadInput(Quoted(file.name), " is ", *kind, kAdvice);
  }
  if (bytes.size() % kTen.record_bytes() == 0 || bytes.size() % kFine.record_bytes() == 0) {
    return BadInput(Quoted(file.name), " has a label that CIFAR does not have");
  }
  return BadInput(Quoted(file.name), " is cut short, or is not CIFAR: it has ",
                  Count(std::ssize(bytes), "byte"), ", and an image takes ", kTen.record_bytes(),
                  " in CIFAR-10 and ", kFine.record_bytes(), " in CIFAR-100");
}

// Interleaves the planes in place.
void AddImages(InputText& file, const Scheme& scheme, ImageCorpus& corpus) {
  const bool test = absl::StrContains(BaseName(file), "test") || BaseName(file).starts_with("val");
  std::string& bytes = corpus.storage.emplace_back(std::move(file.text));
  std::array<char, kImageBytes> planes{};
  for (size_t start = 0; start < bytes.size(); start += scheme.record_bytes()) {
    char* pixels = &bytes[start + scheme.label_bytes];
    std::copy_n(pixels, kImageBytes, planes.data());
    for (size_t pixel = 0; pixel < kPlaneBytes; ++pixel) {
      pixels[3 * pixel] = planes[pixel];
      pixels[(3 * pixel) + 1] = planes[kPlaneBytes + pixel];
      pixels[(3 * pixel) + 2] = planes[(2 * kPlaneBytes) + pixel];
    }
    const std::string_view view(pixels, kImageBytes);
    corpus.images.push_back({.pixels = view,
                             .hash = Sha256Hex(view),
                             .label = static_cast<uint8_t>(bytes[start + scheme.offset]),
                             .test = test});
  }
}

std::vector<std::string> ReadNames(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), absl::ByAnyChar("\r\n"),
                      absl::SkipWhitespace())) {
    names.push_back(Printable(absl::StripAsciiWhitespace(line)));
  }
  return names;
}

// Keeps the classes that have images. Without a file of names, each is known by its label.
absl::Status NameClasses(const InputText* file, ImageCorpus& corpus) {
  std::set<int32_t> present;
  for (const ImageCorpus::Image& image : corpus.images) present.insert(image.label);
  const std::vector<std::string> names = ReadNames(file != nullptr ? file->text : "");
  std::array<int32_t, kFine.classes> places{};
  for (const int32_t label : present) {
    if (file != nullptr && label >= std::ssize(names)) {
      return BadInput(Quoted(file->name), " has no name for label ", label);
    }
    const std::string name = file != nullptr ? names[label] : absl::StrCat(label);
    if (file != nullptr && std::ranges::count(corpus.classes, name) > 0) {
      return BadInput(Quoted(file->name), " has ", Quoted(name), " twice");
    }
    places[label] = static_cast<int32_t>(corpus.classes.size());
    corpus.classes.push_back(name);
  }
  for (ImageCorpus::Image& image : corpus.images) image.label = places[image.label];
  return absl::OkStatus();
}

absl::Status NoImages(const ImageInput& input) {
  for (const InputText& file : input.files) {
    const auto kind = file.text.empty() ? std::nullopt : GuessKind(file.text);
    if (!kind.has_value()) continue;
    return BadInput(Quoted(input.path), " holds no images: ", Quoted(file.name), " is ", *kind,
                    kAdvice);
  }
  return BadInput(Quoted(input.path), " holds no images", kAdvice);
}

}  // namespace

absl::StatusOr<ImageCorpus> ReadCifar(std::vector<ImageInput> inputs,
                                      v1::LabelledImages::Labels labels) {
  ImageCorpus corpus{.size = kSide};
  const Scheme* scheme = nullptr;
  std::vector<const InputText*> others;
  for (ImageInput& input : inputs) {
    const size_t before = corpus.images.size();
    for (InputText& file : input.files) {
      if (!BaseName(file).ends_with(".bin") && (input.folder || BaseName(file).ends_with(".txt"))) {
        others.push_back(&file);
        continue;
      }
      ERODE_ASSIGN_OR_RETURN(const Scheme* own, SchemeOf(file, labels));
      if (scheme != nullptr && own != scheme) {
        return BadInput(Quoted(file.name), " mixes CIFAR-10 with CIFAR-100; give one of them");
      }
      scheme = own;
      AddImages(file, *scheme, corpus);
    }
    if (input.folder && corpus.images.size() == before) return NoImages(input);
  }
  if (scheme == nullptr) return NoImages(inputs.front());
  const auto names = std::ranges::find_if(
      others, [&](const InputText* file) { return BaseName(*file) == scheme->names_file; });
  ERODE_RETURN_IF_ERROR(NameClasses(names != others.end() ? *names : nullptr, corpus));
  return corpus;
}

}  // namespace erode
