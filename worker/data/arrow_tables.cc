// The formats that Arrow reads.
#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/csv/reader.h>
#include <arrow/io/memory.h>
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
  if (arrow::is_floating(scalar->type->id()))
    return nlohmann::json(std::strtod(text.c_str(), nullptr));
  return nlohmann::json::object({{scalar->type->name(), text}});
}

// Spreadsheets number rows from 1, header included; hence `first_row`.
arrow::Result<InputTable> Convert(const arrow::Table& source, const std::string& name,
                                  int first_row) {
  InputTable table{source.ColumnNames(), std::vector<InputTable::Row>(source.num_rows())};
  for (std::set<std::string> seen; const std::string& column : table.columns) {
    if (column.empty() || seen.insert(column).second) continue;
    return arrow::Status::Invalid("has two columns named ", Quoted(column));
  }
  for (const auto& column : source.columns()) {
    auto row = table.rows.begin();
    for (const auto& chunk : column->chunks()) {
      for (int64_t i = 0; i < chunk->length(); ++i) {
        ARROW_ASSIGN_OR_RAISE(const nlohmann::json value, JsonOf(*chunk, i));
        Cell& cell = row++->cells.emplace_back();
        if (value.is_null()) continue;
        cell = value.is_string()
                   ? Cell{Cell::Kind::kText, value.get<std::string>()}
                   : Cell{Cell::Kind::kJson,
                          value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)};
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

std::shared_ptr<arrow::io::BufferReader> Open(std::string_view bytes) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
}

arrow::Result<InputTable> ReadDelimited(std::string_view text, const std::string& name) {
  const size_t start = std::min(text.find_first_not_of('\n'), text.size());
  const std::string_view header = text.substr(start, text.find('\n', start) - start);
  auto read = arrow::csv::ReadOptions::Defaults();
  read.use_threads = false;
  read.block_size = static_cast<int32_t>(text.size() + 1);
  auto parse = arrow::csv::ParseOptions::Defaults();
  parse.newlines_in_values = true;
  parse.delimiter =
      std::ranges::max({',', ';', '\t'}, {}, [&](char c) { return std::ranges::count(header, c); });
  auto convert = arrow::csv::ConvertOptions::Defaults();
  const auto context = arrow::io::default_io_context();
  // Arrow takes column types by name, so a first look has to find the names.
  ARROW_ASSIGN_OR_RAISE(const auto look, arrow::csv::StreamingReader::Make(context, Open(text),
                                                                           read, parse, convert));
  for (const auto& field : look->schema()->fields())
    convert.column_types[field->name()] = arrow::utf8();
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::csv::TableReader::Make(context, Open(text), read, parse, convert));
  ARROW_ASSIGN_OR_RAISE(const Table table, reader->Read());
  return Convert(*table, name, 2);
}

arrow::Result<InputTable> ReadParquet(std::string_view bytes, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        parquet::arrow::OpenFile(Open(bytes), arrow::default_memory_pool()));
  ARROW_ASSIGN_OR_RAISE(const Table table, reader->ReadTable());
  ARROW_RETURN_NOT_OK(table->ValidateFull());
  return Convert(*table, name, 1);
}

absl::StatusOr<InputTable> FromArrow(arrow::Result<InputTable> table, const std::string& name) {
  if (table.ok()) return *std::move(table);
  return BadInput(name, ": ", table.status().message().substr(0, 300));
}

}  // namespace

absl::StatusOr<InputTable> ParseDelimited(std::string_view text, const std::string& name) {
  return FromArrow(ReadDelimited(text, name), name);
}

absl::StatusOr<InputTable> ParseParquet(std::string_view bytes, const std::string& name) {
  return FromArrow(ReadParquet(bytes, name), name);
}

}  // namespace erode
