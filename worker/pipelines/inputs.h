// What pipelines need from outside the engine: the text, tables and images that a spec names.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "erode/v1/spec.pb.h"

namespace erode {

// A table in which every value is valid UTF-8 text.
struct InputTable {
  struct Cell {
    enum class Kind : uint8_t {
      kMissing,
      kText,
      // `text` is JSON: a list, an object, or a number with a point, whose spelling may be lost.
      kJson,
    };

    Kind kind = Kind::kMissing;
    std::string text;
  };

  struct Row {
    // For errors: "items.jsonl:7" or "items.csv, row 7".
    std::string place;
    // By column. A short row lacks the later ones.
    std::vector<Cell> cells;
  };

  std::vector<std::string> columns;
  std::vector<Row> rows;
};

// Takes the next rows of a table. Later ones may bring more columns.
using VisitRows = absl::FunctionRef<absl::Status(InputTable rows)>;

struct TableLayout {
  std::string encoding;
  // If set, the file is CSV whatever its name, and has these columns and no header.
  std::vector<std::string> columns;
};

struct InputText {
  std::string name;
  // Valid UTF-8 with no byte-order mark, and with \n for every line ending.
  std::string text;
};

// [height, width, 3]
struct Picture {
  int width = 0;
  int height = 0;
  std::string pixels;
};

// An empty `encoding` means UTF-8. What is wrong with a file is InvalidArgument.
class InputReader {
 public:
  virtual ~InputReader() = default;

  // The file, or each file of the folder.
  virtual absl::StatusOr<std::vector<InputText>> ReadTexts(const v1::InputFile& file,
                                                           const std::string& encoding) = 0;

  // As ReadTexts, with the bytes as they are.
  virtual absl::StatusOr<std::vector<InputText>> ReadBytes(const v1::InputFile& file) = 0;

  // Gives a PNG or JPEG upright, in red, green and blue. Threads may call it at once.
  virtual absl::StatusOr<Picture> DecodePicture(std::string_view bytes) const = 0;

  // Whether the file's name marks it as a table.
  virtual bool IsTable(const v1::InputFile& file) const = 0;

  // Passes on the table in one or more pieces, so that a large one is never held whole as cells.
  virtual absl::Status ScanTable(const v1::InputFile& file, const TableLayout& layout,
                                 VisitRows visit) = 0;

  absl::StatusOr<InputTable> ReadTable(const v1::InputFile& file, const std::string& encoding);
};

// The index of a column, ignoring case and surrounding spaces if nothing matches exactly.
std::optional<int> FindColumn(const InputTable& table, std::string_view name);

// Like FindColumn, with an error that lists the columns there are.
absl::StatusOr<int> RequireColumn(const InputTable& table, std::string_view name);

// A missing cell if the row or the table has no such column.
const InputTable::Cell& CellAt(const InputTable::Row& row, std::optional<int> column);

}  // namespace erode
