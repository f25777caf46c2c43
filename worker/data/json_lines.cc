#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "common/text.h"
#include "worker/data/tables.h"

namespace erode {
namespace {

using Json = nlohmann::json;
using Cell = InputTable::Cell;

constexpr int kMaxDepth = 32;
constexpr size_t kMaxColumns = 1000;

Cell CellOf(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return {Cell::Kind::kText, value.get<std::string>()};
  return {value.is_number_integer() ? Cell::Kind::kText : Cell::Kind::kJson, value.dump()};
}

absl::StatusOr<Json> ParseObject(std::string_view line) {
  absl::flat_hash_set<std::string> keys;
  absl::Status status;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxDepth) status.Update(BadInput("is nested over ", kMaxDepth, " deep"));
    if (depth == 1 && event == Json::parse_event_t::key &&
        !keys.insert(value.get<std::string>()).second) {
      status.Update(BadInput("has the key ", Quoted(value.get<std::string>()), " twice"));
    }
    return status.ok();
  };
  Json object = Json::parse(line, watch, /*allow_exceptions=*/false);
  ERODE_RETURN_IF_ERROR(status);
  if (!object.is_object()) return BadInput("is not one whole JSON object: ", Quoted(line));
  return object;
}

}  // namespace

absl::Status ScanJsonLines(std::string_view text, const std::string& name, VisitRows visit) {
  InputTable table;
  absl::flat_hash_map<std::string, size_t> columns;
  for (int number = 0; const std::string_view line : absl::StrSplit(text, '\n')) {
    InputTable::Row row{absl::StrCat(name, ":", ++number)};
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    ERODE_ASSIGN_OR_RETURN(const Json object, At(row.place, ParseObject(line)));
    for (const auto& [key, value] : object.items()) {
      const auto [column, is_new] = columns.try_emplace(key, columns.size());
      if (is_new) table.columns.push_back(key);
      if (columns.size() > kMaxColumns)
        return BadInput(row.place, ": brings over ", kMaxColumns, " keys");
      row.cells.resize(std::max(row.cells.size(), column->second + 1));
      row.cells[column->second] = CellOf(value);
    }
    table.rows.push_back(std::move(row));
    if (table.rows.size() == kRowsPerPiece) {
      ERODE_RETURN_IF_ERROR(visit({table.columns, std::exchange(table.rows, {})}));
    }
  }
  return visit(std::move(table));
}

}  // namespace erode
