#include "worker/pipelines/documents.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "common/status.h"

namespace erode {
namespace {

absl::StatusOr<std::vector<InputText>> ReadColumn(const InputTable& table, std::string_view name) {
  ERODE_ASSIGN_OR_RETURN(const int column, RequireColumn(table, name));
  const std::optional<int> ids = FindColumn(table, "id");
  std::vector<InputText> documents;
  for (const InputTable::Row& row : table.rows) {
    const InputTable::Cell& cell = CellAt(row, column);
    if (cell.kind == InputTable::Cell::Kind::kJson)
      return BadInput(row.place, ": the document is not text");
    const std::string& id = CellAt(row, ids).text;
    documents.push_back({id.empty() ? absl::StrCat(documents.size() + 1) : id, cell.text});
  }
  return documents;
}

}  // namespace

absl::StatusOr<std::vector<InputText>> ReadDocuments(InputReader& inputs, const v1::InputFile& file,
                                                     const std::string& encoding,
                                                     std::string_view column) {
  if (inputs.IsTable(file)) {
    ERODE_ASSIGN_OR_RETURN(const InputTable table, inputs.ReadTable(file, encoding));
    return ReadColumn(table, column);
  }
  ERODE_ASSIGN_OR_RETURN(std::vector<InputText> files, inputs.ReadTexts(file, encoding));
  if (file.folder()) return files;
  std::vector<InputText> lines;
  for (int number = 1; const std::string_view line : absl::StrSplit(files.front().text, '\n')) {
    if (!absl::StripAsciiWhitespace(line).empty())
      lines.push_back({absl::StrCat(number), std::string(line)});
    ++number;
  }
  return lines;
}

}  // namespace erode
