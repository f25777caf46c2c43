#include "worker/pipelines/battery_items.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <nlohmann/json.hpp>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

using Cell = InputTable::Cell;

constexpr int64_t kMaxItems = 200'000;

struct Columns {
  std::optional<int> prompt;
  std::optional<int> answer;
  std::optional<int> answer_index;
  std::optional<int> section;
  std::optional<int> id;
  std::vector<int> choices;
};

bool IsBlank(std::string_view text) { return absl::StripAsciiWhitespace(text).empty(); }

absl::StatusOr<Columns> FindColumns(const InputTable& table, const v1::Battery::Columns& names) {
  // A column that the spec names must be there.
  const auto find = [&](const std::string& given,
                        std::string_view usual) -> absl::StatusOr<std::optional<int>> {
    if (given.empty()) return FindColumn(table, usual);
    return RequireColumn(table, given);
  };
  Columns columns;
  ERODE_ASSIGN_OR_RETURN(columns.prompt,
                         find(names.prompt().empty() ? "prompt" : names.prompt(), ""));
  ERODE_ASSIGN_OR_RETURN(columns.answer, find(names.answer(), "answer"));
  ERODE_ASSIGN_OR_RETURN(columns.answer_index, find(names.answer_index(), "answer_index"));
  ERODE_ASSIGN_OR_RETURN(columns.section, find(names.section(), "section"));
  ERODE_ASSIGN_OR_RETURN(columns.id, find(names.id(), "id"));
  // `columns: {answer_index: answer}` takes that column away from `answer`, and likewise back.
  if (columns.answer == columns.answer_index) {
    (names.answer().empty() ? columns.answer : columns.answer_index).reset();
  }
  if (!columns.answer && !columns.answer_index) {
    return BadInput("needs answer or answer_index, and ",
                    RequireColumn(table, "answer").status().message());
  }
  for (const std::string& name : names.choices()) {
    ERODE_ASSIGN_OR_RETURN(columns.choices.emplace_back(), RequireColumn(table, name));
  }
  if (const auto usual = FindColumn(table, "choices"); usual && columns.choices.empty()) {
    columns.choices = {*usual};
  }
  return columns;
}

absl::StatusOr<std::string> TextOf(const Cell& cell, std::string_view what) {
  if (cell.kind != Cell::Kind::kJson) return cell.text;
  return BadInput(what, " ", Quoted(cell.text), " is not text; store it as a string");
}

absl::StatusOr<std::vector<std::string>> ParseList(const std::string& text) {
  const auto list = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!list.is_array()) {
    return BadInput("choices ", Quoted(text), R"( is not a JSON list such as ["a", "b"])");
  }
  std::vector<std::string> choices;
  for (const auto& choice : list) {
    if (!choice.is_string() && !choice.is_number_integer()) {
      return BadInput("choice ", Quoted(choice.dump()), " is not text; store it as a string");
    }
    choices.push_back(choice.is_string() ? choice.get<std::string>() : choice.dump());
  }
  return choices;
}

absl::StatusOr<std::vector<std::string>> ReadChoices(const InputTable::Row& row,
                                                     const std::vector<int>& columns) {
  std::vector<std::string> choices;
  if (columns.size() == 1) {
    const std::string& list = CellAt(row, columns.front()).text;
    if (!IsBlank(list)) return ParseList(list);
    return choices;
  }
  for (const int column : columns) {
    ERODE_ASSIGN_OR_RETURN(choices.emplace_back(), TextOf(CellAt(row, column), "choice"));
  }
  // An item may have fewer choices than the table has columns for.
  while (!choices.empty() && IsBlank(choices.back())) choices.pop_back();
  return choices;
}

absl::StatusOr<int> FindAnswer(const std::vector<std::string>& choices, const std::string& answer,
                               const std::string& index_text) {
  if (IsBlank(index_text)) {
    const auto found = std::ranges::find(choices, answer);
    if (found != choices.end()) return static_cast<int>(found - choices.begin());
    if (IsBlank(answer)) return BadInput("has no answer");
    return BadInput("answer ", Quoted(answer),
                    " is not one of the choices; it is their text, not a "
                    "letter, and answer_index counts from 0");
  }
  // pandas writes 2.0 in a column that has gaps.
  double index = 0;
  if (!absl::SimpleAtod(index_text, &index) || index != std::floor(index) || index < 0 ||
      index >= static_cast<double>(choices.size())) {
    return BadInput("answer_index ", Quoted(index_text), " is not from 0 to ", choices.size() - 1);
  }
  if (const std::string& chosen = choices[static_cast<size_t>(index)];
      !IsBlank(answer) && chosen != answer) {
    return BadInput("answer ", Quoted(answer), " is not choice ", index, ", ", Quoted(chosen));
  }
  return static_cast<int>(index);
}

absl::StatusOr<BatteryItem> ReadItem(const InputTable::Row& row, const Columns& columns) {
  BatteryItem item{
      .place = row.place,
      .id = CellAt(row, columns.id).text,
      .section = std::string(absl::StripAsciiWhitespace(CellAt(row, columns.section).text))};
  ERODE_ASSIGN_OR_RETURN(item.prompt, TextOf(CellAt(row, columns.prompt), "prompt"));
  if (IsBlank(item.prompt)) return BadInput("has no prompt");
  ERODE_ASSIGN_OR_RETURN(const std::string answer, TextOf(CellAt(row, columns.answer), "answer"));
  ERODE_ASSIGN_OR_RETURN(item.choices, ReadChoices(row, columns.choices));
  if (item.choices.size() == 1) return BadInput("has only one choice");
  if (item.choices.empty()) {
    if (IsBlank(answer)) return BadInput("has neither choices nor an answer");
    item.choices = {answer};
  }
  if (std::ranges::any_of(item.choices, IsBlank)) return BadInput("has an empty choice");
  ERODE_ASSIGN_OR_RETURN(item.answer_index,
                         FindAnswer(item.choices, answer, CellAt(row, columns.answer_index).text));
  return item;
}

}  // namespace

absl::StatusOr<std::vector<BatteryItem>> ReadBatteryItems(const InputTable& table,
                                                          const v1::Battery::Columns& names) {
  if (table.rows.empty()) return BadInput("has no items");
  if (std::ssize(table.rows) > kMaxItems) {
    return BadInput("has ", Count(std::ssize(table.rows), "item"), "; the limit is ",
                    Count(kMaxItems, "item"));
  }
  ERODE_ASSIGN_OR_RETURN(const Columns columns, FindColumns(table, names));
  std::vector<BatteryItem> items;
  absl::flat_hash_set<std::string> ids;
  for (const InputTable::Row& row : table.rows) {
    ERODE_ASSIGN_OR_RETURN(BatteryItem item, At(row.place, ReadItem(row, columns)));
    if (item.id.empty()) item.id = absl::StrCat(items.size() + 1);
    if (!ids.insert(item.id).second)
      return BadInput(row.place, ": id ", Quoted(item.id), " appears twice");
    items.push_back(std::move(item));
  }
  return items;
}

}  // namespace erode
