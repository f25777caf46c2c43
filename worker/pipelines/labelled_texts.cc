#include "worker/pipelines/labelled_texts.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

// With each folder replaced by its files.
std::vector<v1::InputFile> ListFiles(const v1::LabelledTexts& data) {
  std::vector<v1::InputFile> files;
  for (const v1::InputFile& input : data.files()) {
    if (!input.folder()) {
      files.push_back(input);
      continue;
    }
    for (const v1::UploadedFile& uploaded : input.files()) {
      files.emplace_back().set_path(uploaded.name());
      *files.back().add_files() = uploaded;
    }
  }
  return files;
}

std::filesystem::path NameOf(const v1::InputFile& file) {
  return file.files().empty() ? file.path() : file.files(0).name();
}

// The class of each file: its subfolder, or else the first of these that tells the files apart.
absl::StatusOr<std::vector<std::string>> NameClasses(const std::vector<v1::InputFile>& files) {
  using Namer = std::string (*)(const v1::InputFile&);
  const Namer by_stem = [](const v1::InputFile& file) { return NameOf(file).stem().string(); };
  const Namer by_extension = [](const v1::InputFile& file) {
    return NameOf(file).extension().string().erase(0, 1);
  };
  const Namer by_folder = [](const v1::InputFile& file) {
    return std::filesystem::path(file.path()).parent_path().filename().string();
  };
  std::vector<std::string> names;
  for (const v1::InputFile& file : files) {
    if (const auto name = NameOf(file); name.has_parent_path()) names.push_back(*name.begin());
  }
  if (names.size() == files.size()) return names;
  if (!names.empty()) return BadInput("holds both files and folders; give one for each class");
  names.resize(files.size());
  for (const Namer namer : {by_stem, by_extension, by_folder}) {
    std::ranges::transform(files, names.begin(), namer);
    if (std::set(names.begin(), names.end()).size() == files.size()) return names;
  }
  return BadInput("the files' names do not tell their classes apart; name each for its class");
}

absl::Status ScanClassFiles(const v1::LabelledTexts& data, const std::vector<v1::InputFile>& files,
                            InputReader& inputs, VisitLabelledText visit) {
  if (data.has_columns()) return BadInput("has `columns`, but its files are not tables");
  ERODE_ASSIGN_OR_RETURN(const std::vector<std::string> classes, NameClasses(files));
  for (size_t i = 0; i < files.size(); ++i) {
    ERODE_ASSIGN_OR_RETURN(const auto texts, inputs.ReadTexts(files[i], data.encoding()));
    const auto& [name, content] = texts.front();
    if (absl::StripAsciiWhitespace(content).empty()) return BadInput(name, ": is empty");
    for (int number = 0; const std::string_view line : absl::StrSplit(content, '\n')) {
      ++number;
      if (absl::StripAsciiWhitespace(line).empty()) continue;
      const absl::Status status = visit(line, classes[i]);
      if (!status.ok()) return At(absl::StrCat(name, ":", number), status);
    }
  }
  return absl::OkStatus();
}

absl::Status VisitLabelledRows(const InputTable& rows, const std::string& name,
                               const v1::LabelledTexts::Columns& columns, VisitLabelledText visit) {
  const auto find = [&](const std::string& given, std::string_view field) -> absl::StatusOr<int> {
    absl::StatusOr<int> column = RequireColumn(rows, given.empty() ? field : given);
    if (column.ok()) return column;
    return BadInput(name, ": ", column.status().message(), "; set `columns: {", field, ": NAME}`");
  };
  ERODE_ASSIGN_OR_RETURN(const int text_column, find(columns.text(), "text"));
  ERODE_ASSIGN_OR_RETURN(const int label_column, find(columns.label(), "label"));
  for (const InputTable::Row& row : rows.rows) {
    const InputTable::Cell& text = CellAt(row, text_column);
    const std::string_view label = absl::StripAsciiWhitespace(CellAt(row, label_column).text);
    if (text.kind != InputTable::Cell::Kind::kText) return BadInput(row.place, ": has no text");
    if (label.empty()) return BadInput(row.place, ": has no label");
    ERODE_RETURN_IF_ERROR(At(row.place, visit(text.text, label)));
  }
  return absl::OkStatus();
}

absl::Status ScanSentiment140(const v1::LabelledTexts& data, const v1::InputFile& file,
                              InputReader& inputs, VisitLabelledText visit) {
  if (data.has_columns()) return BadInput("has `columns`, but sentiment140 fixes them");
  const TableLayout layout{data.encoding().empty() ? "latin-1" : data.encoding(),
                           {"label", "id", "date", "query", "user", "text"}};
  const auto visit_polar = [&](std::string_view text, std::string_view label) {
    if (label == "0" || label == "4") return visit(text, label == "0" ? "negative" : "positive");
    // Neutral tweets are in the test file only, so no model can learn them.
    return label == "2" ? absl::OkStatus()
                        : BadInput("the polarity ", Quoted(label), " is not 0, 2 or 4");
  };
  return inputs.ScanTable(file, layout, [&](const InputTable& rows) {
    return VisitLabelledRows(rows, NameOf(file), {}, visit_polar);
  });
}

absl::Status ScanNamedColumns(const v1::LabelledTexts& data, const v1::InputFile& file,
                              InputReader& inputs, VisitLabelledText visit) {
  bool began = false;
  const auto visit_noting = [&](std::string_view text, std::string_view label) {
    began = true;
    return visit(text, label);
  };
  absl::Status status = inputs.ScanTable(file, {data.encoding()}, [&](const InputTable& rows) {
    return VisitLabelledRows(rows, NameOf(file), data.columns(), visit_noting);
  });
  if (!absl::IsInvalidArgument(status) || began || NameOf(file).extension() != ".csv")
    return status;
  return BadInput(status.message(), " (Sentiment140's own files need `format: sentiment140`)");
}

}  // namespace

absl::Status ScanLabelledTexts(const v1::LabelledTexts& data, InputReader& inputs,
                               VisitLabelledText visit) {
  const std::vector<v1::InputFile> files = ListFiles(data);
  const bool sentiment140 = data.format() == v1::LabelledTexts::FORMAT_SENTIMENT140;
  const auto is_table = [&](const v1::InputFile& file) { return inputs.IsTable(file); };
  if (!sentiment140 && std::ranges::none_of(files, is_table)) {
    return ScanClassFiles(data, files, inputs, visit);
  }
  for (const v1::InputFile& file : files) {
    ERODE_RETURN_IF_ERROR(sentiment140 ? ScanSentiment140(data, file, inputs, visit)
                                       : ScanNamedColumns(data, file, inputs, visit));
  }
  return absl::OkStatus();
}

}  // namespace erode
