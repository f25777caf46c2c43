#include "worker/data/point_labels.h"

#include <algorithm>
#include <array>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "common/mapped_file.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/data/npy.h"
#include "worker/data/tables.h"
#include "worker/data/text_decoder.h"

namespace erode {
namespace {

using Labels = std::vector<std::string>;

constexpr auto kUsualColumns = std::to_array<std::string_view>({"label", "labels", "class"});
// Room for a wide table of trials, and little more.
constexpr int64_t kMaxBytesPerPoint = 1 << 14;

absl::Status WrongCount(int64_t labels, int64_t points) {
  return BadInput("has ", Count(labels, "label"), " for ", Count(points, "point"));
}

bool IsNumber(std::string_view text) {
  double value = 0;
  return absl::SimpleAtod(text, &value);
}

absl::StatusOr<Labels> FromArray(std::string_view file, int64_t points) {
  ERODE_ASSIGN_OR_RETURN(const NpyArray array, ParseNpy(file));
  if (std::ranges::count_if(array.shape, [](int64_t extent) { return extent != 1; }) > 1) {
    return BadInput("has the shape ", DescribeShape(array), "; give one label for each point");
  }
  if (array.size() != points) return WrongCount(array.size(), points);
  return ReadAsText(array);
}

absl::StatusOr<int> ChooseColumn(const InputTable& table, const std::string& column) {
  if (!column.empty()) return RequireColumn(table, column);
  // pandas and R write the rows' numbers first, under no name.
  const int last = static_cast<int>(table.columns.size()) - 1;
  if (last == 0 || (last == 1 && table.columns[0].empty())) return last;
  for (const std::string_view name : kUsualColumns) {
    if (const std::optional<int> found = FindColumn(table, name)) return *found;
  }
  return BadInput(RequireColumn(table, "label").status().message(), "; choose one with --column");
}

absl::StatusOr<Labels> FromTable(std::string_view text, const std::string& path,
                                 const std::string& column) {
  Labels labels;
  ERODE_RETURN_IF_ERROR(ScanDelimited(text, path, {}, [&](const InputTable& table) -> absl::Status {
    ERODE_ASSIGN_OR_RETURN(const int chosen, At(path, ChooseColumn(table, column)));
    for (const InputTable::Row& row : table.rows) labels.push_back(CellAt(row, chosen).text);
    return absl::OkStatus();
  }));
  return labels;
}

// A first line that could be a label is one, so that a label too many is not passed over.
bool HasHeader(const Labels& lines, int64_t points) {
  const std::string& first = lines.front();
  if (IsNumber(first) || std::ranges::count(lines, first) > 1) return false;
  return std::ssize(lines) > points || std::all_of(lines.begin() + 1, lines.end(), IsNumber) ||
         std::ranges::any_of(kUsualColumns, [&](std::string_view name) {
           return absl::EqualsIgnoreCase(first, name);
         });
}

Labels Split(std::string_view text, std::string_view separators) {
  Labels parts = absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

absl::StatusOr<Labels> FromText(std::string_view file, const std::string& path,
                                const std::string& column, int64_t points) {
  if (std::ssize(file) > kMaxBytesPerPoint * (points + 1)) {
    return BadInput(path, ": is too large to be the labels of ", Count(points, "point"));
  }
  const bool utf16 = file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF");
  absl::StatusOr<std::string> decoded = DecodeText(file, utf16 ? "utf-16" : "", path);
  // Labels only have to differ, and every byte is a character of Latin-1.
  if (!decoded.ok()) decoded = DecodeText(file, "latin-1", path);
  if (!decoded.ok()) return BadInput(path, ": is neither a .npy file nor text");
  std::string_view text = *decoded;
  // As numpy.savetxt writes a header.
  while (text.starts_with("# ")) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);

  Labels lines = Split(text, "\n");
  if (lines.size() == 1)
    return Split(text, text.find_first_of(",;\t") < text.size() ? ",;\t" : " ");
  if (lines.empty()) return lines;
  if (!column.empty() || HasHeader(lines, points)) return FromTable(text, path, column);
  if (std::ranges::all_of(lines, [](auto& line) { return Split(line, ",;\t").size() > 1; })) {
    return BadInput(path, ": has several columns, so it needs a header and then ",
                    Count(points, "row"));
  }
  for (std::string& line : lines) {
    if (line.size() > 1 && line.starts_with('"') && line.ends_with('"')) {
      line = line.substr(1, line.size() - 2);
    }
  }
  return lines;
}

}  // namespace

absl::StatusOr<Labels> ReadPointLabels(const std::string& path, const std::string& column,
                                       int64_t points) {
  ERODE_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  const bool array = LooksLikeNumPy(file.bytes);
  if (array && !column.empty()) return BadInput("--column: ", path, " is not a table");
  ERODE_ASSIGN_OR_RETURN(Labels labels, array ? At(path, FromArray(file.bytes, points))
                                              : FromText(file.bytes, path, column, points));
  if (std::ssize(labels) != points) return At(path, WrongCount(std::ssize(labels), points));
  for (int64_t point = 0; std::string& label : labels) {
    absl::StripAsciiWhitespace(&label);
    ++point;
    if (label.empty() || label == "nan" || label == "NaN") {
      return BadInput(path, ": point ", point, " has no label");
    }
  }
  return labels;
}

}  // namespace erode
