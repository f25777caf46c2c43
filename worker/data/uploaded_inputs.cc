#include "worker/data/uploaded_inputs.h"

#include <filesystem>

#include <absl/strings/ascii.h>

#include "common/status.h"
#include "common/text.h"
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

absl::StatusOr<std::vector<InputText>> UploadedInputs::ReadBytes(const v1::InputFile& file) {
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
  for (const v1::UploadedFile& uploaded : file.files()) {
    ERODE_ASSIGN_OR_RETURN(std::string bytes, download_(uploaded.digest()));
    files.push_back({uploaded.name(), std::move(bytes)});
  }
  return files;
}

absl::StatusOr<std::vector<InputText>> UploadedInputs::ReadTexts(const v1::InputFile& file,
                                                                 const std::string& encoding) {
  ERODE_ASSIGN_OR_RETURN(std::vector<InputText> files, ReadBytes(file));
  for (InputText& each : files) {
    ERODE_ASSIGN_OR_RETURN(each.text, DecodeText(each.text, encoding, each.name));
  }
  return files;
}

bool UploadedInputs::IsTable(const v1::InputFile& file) const {
  return FormatOf(file) != Format::kText;
}

absl::Status UploadedInputs::ScanTable(const v1::InputFile& file, const TableLayout& layout,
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
