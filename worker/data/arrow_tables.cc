// The formats that Arrow reads.
#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/csv/reader.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/scalar.h>
#include <arrow/table.h>
#include <nlohmann/json.hpp>
#include <parquet/arrow/reader.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/data/tables.h"

namespace erode {
namespace {

using Cell = InputTable::Cell;
using Table = std::shared_ptr<arrow::Table>;

arrow::Result<nlohmann::json> JsonOf(const arrow::Array& array, int64_t index) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Scalar> scalar, array.GetScalar(index));
  if (const auto* coded = dynamic_cast<const arrow::DictionaryScalar*>(scalar.get())) {
    ARROW_ASSIGN_OR_RAISE(scalar, coded->GetEncodedValue());
  }
  if (!scalar->is_valid) return nlohmann::json();
  if (const auto* text = dynamic_cast<const arrow::BaseBinaryScalar*>(scalar.get())) {
    return nlohmann::json(text->view());
  }
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(scalar.get())) {
    auto values = nlohmann::json::array();
    for (int64_t i = 0; i < list->value->length(); ++i) {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), JsonOf(*list->value, i));
    }
    return values;
  }
  const std::string text = scalar->ToString();
  if (arrow::is_integer(scalar->type->id())) return nlohmann::json(text);
  if (scalar->type->id() == arrow::Type::BOOL) return nlohmann::json(text == "true");
  if (arrow::is_floating(scalar->type->id()))
    return nlohmann::json(std::strtod(text.c_str(), nullptr));
  return nlohmann::json::object({{scalar->type->name(), text}});
}

arrow::Result<Cell> CellOf(const arrow::Array& array, int64_t index) {
  if (array.type_id() == arrow::Type::STRING && array.IsValid(index)) {
    return Cell{Cell::Kind::kText, static_cast<const arrow::StringArray&>(array).GetString(index)};
  }
  ARROW_ASSIGN_OR_RAISE(const nlohmann::json value, JsonOf(array, index));
  if (value.is_null()) return Cell();
  if (value.is_string()) return Cell{Cell::Kind::kText, value.get<std::string>()};
  return Cell{Cell::Kind::kJson,
              value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
}

// Spreadsheets number rows from 1, header included; hence `first_row`.
arrow::Result<InputTable> Convert(const arrow::Table& source, const std::string& name,
                                  int64_t first_row) {
  InputTable table{source.ColumnNames(), std::vector<InputTable::Row>(source.num_rows())};
  for (std::set<std::string> seen; const std::string& column : table.columns) {
    if (column.empty() || seen.insert(column).second) continue;
    return arrow::Status::Invalid("has two columns named ", Quoted(column));
  }
  for (const auto& column : source.columns()) {
    auto row = table.rows.begin();
    for (const auto& chunk : column->chunks()) {
      for (int64_t i = 0; i < chunk->length(); ++i) {
        ARROW_ASSIGN_OR_RAISE(row++->cells.emplace_back(), CellOf(*chunk, i));
      }
    }
  }
  for (InputTable::Row& row : table.rows) row.place = absl::StrCat(name, ", row ", first_row++);
  std::erase_if(table.rows, [](const InputTable::Row& row) {
    return std::ranges::all_of(
        row.cells, [](const Cell& cell) { return absl::StripAsciiWhitespace(cell.text).empty(); });
  });
  return table;
}

// Arrow's default pool would keep a large table's memory for the life of the worker.
arrow::MemoryPool* Pool() { return arrow::system_memory_pool(); }

std::shared_ptr<arrow::io::BufferReader> Open(std::string_view bytes) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
}

// Whether each cell that starts with a quote ends with the one that closes it.
bool QuotesEncloseCells(std::string_view text) {
  const auto is_edge = [&](size_t at) {
    return at >= text.size() || text[at] == '\t' || text[at] == '\n';
  };
  for (size_t at = 0; (at = text.find('"', at)) != std::string_view::npos; ++at) {
    if (at > 0 && !is_edge(at - 1)) continue;
    // Two quotes in a row stand for one.
    for (at = text.find('"', at + 1);
         at != std::string_view::npos && text.substr(at, 2) == "\"\"";) {
      at = text.find('"', at + 2);
    }
    if (at == std::string_view::npos || !is_edge(at + 1)) return false;
  }
  return true;
}

arrow::Result<Table> ReadDelimited(std::string_view text, std::vector<std::string> columns) {
  const size_t start = std::min(text.find_first_not_of('\n'), text.size());
  // A row of data may hold any marks in its texts, so only the end of its first cell counts.
  const size_t end =
      columns.empty() ? text.find('\n', start) : text.find_first_of(",;\t", start) + 1;
  const std::string_view header = text.substr(start, end - start);
  auto read = arrow::csv::ReadOptions::Defaults();
  read.use_threads = false;
  read.block_size = static_cast<int32_t>(text.size() + 1);
  auto parse = arrow::csv::ParseOptions::Defaults();
  parse.newlines_in_values = true;
  parse.invalid_row_handler = [](const arrow::csv::InvalidRow& row) {
    return absl::StripAsciiWhitespace(row.text).empty() ? arrow::csv::InvalidRowResult::Skip
                                                        : arrow::csv::InvalidRowResult::Error;
  };
  parse.delimiter =
      std::ranges::max({',', ';', '\t'}, {}, [&](char c) { return std::ranges::count(header, c); });
  parse.quoting = parse.delimiter != '\t' || QuotesEncloseCells(text);
  auto convert = arrow::csv::ConvertOptions::Defaults();
  const arrow::io::IOContext context(Pool());
  read.column_names = columns;
  if (columns.empty()) {
    // Arrow takes column types by name, so a first look has to find the names.
    ARROW_ASSIGN_OR_RAISE(const auto look, arrow::csv::StreamingReader::Make(context, Open(text),
                                                                             read, parse, convert));
    columns = look->schema()->field_names();
  }
  for (const std::string& column : columns) convert.column_types[column] = arrow::utf8();
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::csv::TableReader::Make(context, Open(text), read, parse, convert));
  return reader->Read();
}

arrow::Result<Table> ReadParquet(std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, parquet::arrow::OpenFile(Open(bytes), Pool()));
  ARROW_ASSIGN_OR_RAISE(Table table, reader->ReadTable());
  ARROW_RETURN_NOT_OK(table->ValidateFull());
  return table;
}

template <typename T>
absl::StatusOr<T> FromArrow(arrow::Result<T> result, const std::string& name) {
  if (result.ok()) return *std::move(result);
  return BadInput(name, ": ", result.status().message().substr(0, 300));
}

absl::Status Scan(arrow::Result<Table> read, const std::string& name, int first_row,
                  VisitRows visit) {
  ERODE_ASSIGN_OR_RETURN(const Table table, FromArrow(std::move(read), name));
  for (int64_t done = 0; done == 0 || done < table->num_rows(); done += kRowsPerPiece) {
    const Table rows = table->Slice(done, kRowsPerPiece);
    ERODE_ASSIGN_OR_RETURN(InputTable piece,
                           FromArrow(Convert(*rows, name, first_row + done), name));
    ERODE_RETURN_IF_ERROR(visit(std::move(piece)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ScanDelimited(std::string_view text, const std::string& name,
                           const std::vector<std::string>& columns, VisitRows visit) {
  return Scan(ReadDelimited(text, columns), name, columns.empty() ? 2 : 1, visit);
}

absl::Status ScanParquet(std::string_view bytes, const std::string& name, VisitRows visit) {
  return Scan(ReadParquet(bytes), name, 1, visit);
}

}  // namespace erode
