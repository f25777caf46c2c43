#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/strings/str_replace.h>

#include "common/files.h"
#include "common/text.h"

namespace erode {

// The cells of a line, or of part of one.
class CsvCells {
 public:
  // Text that a spreadsheet would run as a formula gets a ' in front.
  CsvCells& Text(std::string_view text) {
    const bool formula = text.find_first_of("=+-@\t\r") == 0;
    if (!formula && text.find_first_of(",\"\n\r") == std::string_view::npos) return Raw(text);
    return Raw(
        absl::StrCat("\"", formula ? "'" : "", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\""));
  }

  CsvCells& Number(double value) { return Raw(FormatNumber(value)); }

  // For text that is known to be a number, or empty.
  CsvCells& Raw(std::string_view cell) {
    absl::StrAppend(&text_, ",", cell);
    return *this;
  }

  std::string_view line() const { return std::string_view(text_).substr(1); }

 private:
  std::string text_;
};

// A CSV file that appears whole, on Commit, or not at all.
class CsvWriter {
 public:
  explicit CsvWriter(AtomicFile file) : file_(std::move(file)) {}

  absl::Status Write(const CsvCells& cells) {
    absl::StrAppend(&buffer_, cells.line(), "\n");
    return buffer_.size() < (1 << 16) ? absl::OkStatus() : file_.Append(std::exchange(buffer_, {}));
  }

  absl::Status Commit() {
    const absl::Status status = file_.Append(buffer_);
    return status.ok() ? file_.Commit() : status;
  }

 private:
  AtomicFile file_;
  std::string buffer_;
};

}  // namespace erode
