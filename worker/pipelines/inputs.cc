#include "worker/pipelines/inputs.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {

absl::StatusOr<InputTable> InputReader::ReadTable(const v1::InputFile& file,
                                                  const std::string& encoding) {
  InputTable table;
  ERODE_RETURN_IF_ERROR(ScanTable(file, {encoding}, [&](InputTable piece) {
    table.columns = std::move(piece.columns);
    std::ranges::move(piece.rows, std::back_inserter(table.rows));
    return absl::OkStatus();
  }));
  return table;
}

std::optional<int> FindColumn(const InputTable& table, std::string_view name) {
  auto found = std::ranges::find(table.columns, name);
  if (found == table.columns.end()) {
    found = std::ranges::find_if(table.columns, [&](std::string_view column) {
      return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(column), name);
    });
  }
  if (found == table.columns.end()) return std::nullopt;
  return static_cast<int>(found - table.columns.begin());
}

absl::StatusOr<int> RequireColumn(const InputTable& table, std::string_view name) {
  if (const std::optional<int> column = FindColumn(table, name)) return *column;
  return BadInput(
      "there is no column ", Quoted(name), "; the columns are ",
      absl::StrJoin(table.columns, ", ", [](std::string* out, const std::string& column) {
        out->append(Quoted(column));
      }));
}

const InputTable::Cell& CellAt(const InputTable::Row& row, std::optional<int> column) {
  static const InputTable::Cell missing;
  return column.has_value() && *column < std::ssize(row.cells) ? row.cells[*column] : missing;
}

}  // namespace erode
