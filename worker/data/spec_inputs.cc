#include "worker/data/spec_inputs.h"

#include <filesystem>

#include <absl/strings/ascii.h>

#include "common/file_pack.h"
#include "common/input_files.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/data/picture_decoder.h"
#include "worker/data/tables.h"
#include "worker/data/text_decoder.h"

namespace erode {
namespace {

constexpr std::string_view kBuiltinIq = "builtin:iq";
constexpr std::string_view kIqItems =
#include "embedded/iq.jsonl.inc"
    ;
// What builtin:iq stands for under `scoring: generation`.
constexpr std::string_view kBuiltinIqGeneration = "builtin:iq_generation";
constexpr std::string_view kIqGenerationItems =
#include "embedded/iq_generation.jsonl.inc"
    ;

enum class Format : uint8_t { kText, kJsonLines, kDelimited, kParquet };

Format FormatOf(const v1::InputFile& file) {
  if (file.path().starts_with("builtin:")) return Format::kJsonLines;
  if (file.folder() || file.files().empty()) return Format::kText;
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(file.files(0).name()).extension().string());
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json")
    return Format::kJsonLines;
  if (extension == ".csv" || extension == ".tsv") return Format::kDelimited;
  return extension == ".parquet" ? Format::kParquet : Format::kText;
}

}  // namespace

absl::Status SpecInputs::ListInPlace(v1::SweepSpec& spec) const {
  const Confinement confined(&roots_);
  return VisitMessages(spec, [](Message& message, const std::string& field) {
    auto* input = google::protobuf::DynamicCastMessage<v1::InputFile>(&message);
    if (input == nullptr || !input->files().empty() || !input->path().starts_with('/')) {
      return absl::OkStatus();
    }
    ERODE_ASSIGN_OR_RETURN(const InputListing listing, At(field, ListInput(input->path())));
    input->set_folder(listing.folder);
    for (const auto& [name, path] : listing.files) {
      v1::UploadedFile& file = *input->add_files();
      file.set_name(name);
      file.set_digest(path.string());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::string> SpecInputs::ReadInPlace(const std::string& path,
                                                    size_t max_bytes) const {
  const Confinement confined(&roots_);
  absl::StatusOr<std::string> bytes = ReadFile(path, max_bytes);
  if (!bytes.ok()) return BadInput(bytes.status().message());
  return bytes;
}

absl::StatusOr<std::vector<InputText>> SpecInputs::ReadBytes(const v1::InputFile& file) {
  if (file.path() == kBuiltinIq)
    return std::vector<InputText>{{file.path(), std::string(kIqItems)}};
  if (file.path() == kBuiltinIqGeneration)
    return std::vector<InputText>{{file.path(), std::string(kIqGenerationItems)}};
  if (file.path().starts_with("builtin:")) {
    return BadInput(Quoted(file.path()), " is not built in",
                    Suggest(file.path(), {std::string(kBuiltinIq)}));
  }
  if (file.files().empty()) return BadInput(Quoted(file.path()), " was not uploaded with the spec");
  std::vector<InputText> files;
  // Files in place may have grown since they were listed, and one upload may be named many times.
  size_t room = kMaxInputBytes;
  size_t name_room = kMaxInputBytes;
  const auto add = [&](std::string_view name, std::string bytes) {
    if (bytes.size() > room || name.size() > name_room) {
      return BadInput(Quoted(file.path()), " is larger than ", kMaxInputBytes >> 20, " MiB");
    }
    if (files.size() == kMaxFolderFiles) {
      return BadInput(Quoted(file.path()), " holds over ", Count(kMaxFolderFiles, "file"));
    }
    room -= bytes.size();
    name_room -= name.size();
    files.push_back({std::string(name), std::move(bytes)});
    return absl::OkStatus();
  };
  for (const v1::UploadedFile& uploaded : file.files()) {
    const std::string& digest = uploaded.digest();
    ERODE_ASSIGN_OR_RETURN(std::string bytes,
                           digest.starts_with('/') ? ReadInPlace(digest, room) : download_(digest));
    if (uploaded.name() != kPackName) {
      ERODE_RETURN_IF_ERROR(add(uploaded.name(), std::move(bytes)));
      continue;
    }
    std::string_view pack = bytes;
    do {
      const std::optional<PackedFile> packed = TakeFromPack(pack);
      if (!packed.has_value()) return BadInput(Quoted(file.path()), " has a malformed upload");
      ERODE_RETURN_IF_ERROR(add(packed->name, std::string(packed->content)));
    } while (!pack.empty());
  }
  return files;
}

absl::StatusOr<std::vector<InputText>> SpecInputs::ReadTexts(const v1::InputFile& file,
                                                             const std::string& encoding) {
  ERODE_ASSIGN_OR_RETURN(std::vector<InputText> files, ReadBytes(file));
  for (InputText& each : files) {
    ERODE_ASSIGN_OR_RETURN(each.text, DecodeText(each.text, encoding, each.name));
  }
  return files;
}

absl::StatusOr<Picture> SpecInputs::DecodePicture(std::string_view bytes) const {
  return DecodePngOrJpeg(bytes);
}

bool SpecInputs::IsTable(const v1::InputFile& file) const {
  return FormatOf(file) != Format::kText;
}

absl::Status SpecInputs::ScanTable(const v1::InputFile& file, const TableLayout& layout,
                                   VisitRows visit) {
  ERODE_ASSIGN_OR_RETURN(std::vector<InputText> files, ReadBytes(file));
  auto& [name, content] = files.front();
  const Format format = layout.columns.empty() ? FormatOf(file) : Format::kDelimited;
  if (format == Format::kText) {
    return BadInput(Quoted(file.path()), " is not a .jsonl, .csv, .tsv or .parquet file");
  }
  if (format == Format::kParquet) return ScanParquet(content, name, visit);
  ERODE_ASSIGN_OR_RETURN(content, DecodeText(std::exchange(content, {}), layout.encoding, name));
  return format == Format::kJsonLines ? ScanJsonLines(content, name, visit)
                                      : ScanDelimited(content, name, layout.columns, visit);
}

}  // namespace erode
