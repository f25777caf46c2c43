#include "worker/pipelines/battery_rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

using Cell = InputTable::Cell;

bool IsBlank(std::string_view text) { return absl::StripAsciiWhitespace(text).empty(); }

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

absl::StatusOr<v1::Question::Type> ParseType(std::string_view text) {
  const std::string name = absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)), {{" ", "_"}, {"-", "_"}});
  const auto& types = *v1::Question::Type_descriptor();
  std::vector<std::string> known;
  for (int i = 1; i < types.value_count(); ++i) {
    if (known.emplace_back(Spelling(*types.value(i))) != name) continue;
    return static_cast<v1::Question::Type>(types.value(i)->number());
  }
  return BadInput("unknown type ", Quoted(text), Suggest(name, known));
}

absl::StatusOr<v1::Question::Type> FindType(const std::string& text, size_t choices) {
  if (IsBlank(text)) return choices > 0 ? v1::Question::TYPE_CHOICE : v1::Question::TYPE_OPEN;
  ERODE_ASSIGN_OR_RETURN(const v1::Question::Type type, ParseType(text));
  if (type == v1::Question::TYPE_ANALOGY) {
    if (choices != 4) return BadInput("an analogy needs four choices, not ", choices);
  } else if ((type == v1::Question::TYPE_CHOICE) != (choices > 0)) {
    return BadInput("the type ", Quoted(text),
                    choices > 0 ? " takes no choices" : " needs choices");
  }
  return type;
}

// The answer is "a, b", or a list of the two.
absl::StatusOr<std::vector<int>> FindPair(const std::vector<std::string>& choices,
                                          const std::string& answer) {
  const std::vector<std::string> words =
      ParseList(answer).value_or(std::vector<std::string>(absl::StrSplit(answer, ',')));
  std::vector<int> pair;
  for (const std::string& word : words) {
    const auto found = std::ranges::find(choices, absl::StripAsciiWhitespace(word));
    if (found != choices.end()) pair.push_back(static_cast<int>(found - choices.begin()));
  }
  if (words.size() == 2 && pair.size() == 2 && pair[0] != pair[1]) return pair;
  return BadInput("the answer of an analogy is two of its choices with a comma between, not ",
                  Quoted(answer));
}

}  // namespace

absl::StatusOr<BatteryColumns> FindBatteryColumns(const InputTable& table,
                                                  const v1::Battery::Columns& names) {
  // A column that the spec names must be there.
  const auto find = [&](const std::string& given,
                        std::string_view usual) -> absl::StatusOr<std::optional<int>> {
    if (given.empty()) return FindColumn(table, usual);
    return RequireColumn(table, given);
  };
  BatteryColumns columns;
  ERODE_ASSIGN_OR_RETURN(columns.prompt,
                         find(names.prompt().empty() ? "prompt" : names.prompt(), ""));
  ERODE_ASSIGN_OR_RETURN(columns.answer, find(names.answer(), "answer"));
  ERODE_ASSIGN_OR_RETURN(columns.answer_index, find(names.answer_index(), "answer_index"));
  ERODE_ASSIGN_OR_RETURN(columns.section, find(names.section(), "section"));
  ERODE_ASSIGN_OR_RETURN(columns.id, find(names.id(), "id"));
  ERODE_ASSIGN_OR_RETURN(columns.weight, find(names.weight(), "weight"));
  ERODE_ASSIGN_OR_RETURN(columns.type, find(names.type(), "type"));
  columns.raw_score = FindColumn(table, "raw_score");
  columns.iq = FindColumn(table, "iq");
  // Published data sets have columns of this name with meanings of their own.
  const auto is_typed = [&](const InputTable::Row& row) {
    return ParseType(CellAt(row, columns.type).text).ok();
  };
  if (names.type().empty() && std::ranges::none_of(table.rows, is_typed)) columns.type.reset();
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

absl::StatusOr<v1::Question> ReadQuestion(const InputTable::Row& row,
                                          const BatteryColumns& columns) {
  v1::Question question;
  question.set_id(CellAt(row, columns.id).text);
  question.set_section(absl::StripAsciiWhitespace(CellAt(row, columns.section).text));
  ERODE_ASSIGN_OR_RETURN(*question.mutable_prompt(), TextOf(CellAt(row, columns.prompt), "prompt"));
  if (IsBlank(question.prompt())) return BadInput("has no prompt");
  ERODE_ASSIGN_OR_RETURN(std::vector<std::string> choices, ReadChoices(row, columns.choices));
  if (choices.size() == 1) return BadInput("has only one choice");
  if (std::ranges::any_of(choices, IsBlank)) return BadInput("has an empty choice");
  ERODE_ASSIGN_OR_RETURN(const auto type, FindType(CellAt(row, columns.type).text, choices.size()));
  question.set_type(type);
  std::vector<int> answers;
  if (type == v1::Question::TYPE_ANALOGY) {
    ERODE_ASSIGN_OR_RETURN(answers, FindPair(choices, CellAt(row, columns.answer).text));
  } else {
    ERODE_ASSIGN_OR_RETURN(const std::string answer, TextOf(CellAt(row, columns.answer), "answer"));
    if (choices.empty() && IsBlank(answer)) return BadInput("has neither choices nor an answer");
    if (choices.empty()) choices = {answer};
    ERODE_ASSIGN_OR_RETURN(answers.emplace_back(),
                           FindAnswer(choices, answer, CellAt(row, columns.answer_index).text));
  }
  question.mutable_choices()->Assign(choices.begin(), choices.end());
  question.mutable_answers()->Assign(answers.begin(), answers.end());
  return question;
}

}  // namespace erode
