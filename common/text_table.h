#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>

#include "common/text.h"

namespace erode {

using TextRow = std::vector<std::string>;

// Lines up the rows, of which the first is the header, and drops columns that hold nothing else.
inline std::string RenderTable(std::vector<TextRow> rows) {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    const auto filled = [&](const TextRow& row) { return !row[column].empty(); };
    if (std::none_of(rows.begin() + 1, rows.end(), filled)) continue;
    int64_t width = 0;
    for (TextRow& row : rows)
      width = std::max(width, CountCodePoints(row[column] = Printable(row[column])));
    for (size_t line = 0; line < rows.size(); ++line) {
      const std::string& cell = rows[line][column];
      lines[line].append(cell).append(width + 2 - CountCodePoints(cell), ' ');
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text.append(absl::StripTrailingAsciiWhitespace(line)).append("\n");
  return text;
}

}  // namespace erode
