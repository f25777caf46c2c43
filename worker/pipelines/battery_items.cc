#include "worker/pipelines/battery_items.h"

#include <cmath>
#include <map>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/battery_rows.h"

namespace erode {
namespace {

using Row = InputTable::Row;

constexpr int64_t kMaxItems = 200'000;

std::string_view Trimmed(const Row& row, std::optional<int> column) {
  return absl::StripAsciiWhitespace(CellAt(row, column).text);
}

absl::StatusOr<double> ParseNumber(std::string_view text, std::string_view what) {
  if (double value = 0; absl::SimpleAtod(text, &value) && std::isfinite(value)) return value;
  return BadInput(what, " ", Quoted(text), " is not a number such as 2 or 1.5");
}

absl::StatusOr<double> ParseWeight(std::string_view text) {
  if (text.empty()) return 1;
  ERODE_ASSIGN_OR_RETURN(const double weight, ParseNumber(text, "weight"));
  if (weight < 0) return BadInput("weight ", Quoted(text), " is negative");
  return weight;
}

class BatteryReader {
 public:
  explicit BatteryReader(BatteryColumns columns) : columns_(std::move(columns)) {}

  absl::Status Add(const Row& row) {
    const auto has = [&](std::optional<int> column) { return !Trimmed(row, column).empty(); };
    if (has(columns_.prompt) || has(columns_.answer) || has(columns_.answer_index))
      return AddItem(row);
    if (has(columns_.raw_score) || has(columns_.iq)) return AddIq(row);
    return has(columns_.section) && has(columns_.weight) ? AddSection(row) : AddItem(row);
  }

  absl::StatusOr<BatteryContent> Finish() && {
    if (battery_.items.empty()) return BadInput("has no items");
    for (BatteryItem& item : battery_.items) {
      const auto section = sections_.find(item.question.section());
      if (section == sections_.end()) continue;
      item.question.set_weight(item.question.weight() * section->second.weight);
      section->second.used = true;
    }
    for (const auto& [name, section] : sections_) {
      if (!section.used) return BadInput(section.place, ": no item is in section ", Quoted(name));
    }
    if (iqs_.size() == 1) return BadInput("a table of IQs needs at least two rows");
    for (const auto& [raw_score, iq] : iqs_) {
      if (!battery_.iq_table.empty() && iq < battery_.iq_table.rbegin()->iq()) {
        return BadInput("the IQ falls at raw_score ", FormatNumber(raw_score));
      }
      v1::IqPoint& point = *battery_.iq_table.Add();
      point.set_raw_score(raw_score);
      point.set_iq(iq);
    }
    return std::move(battery_);
  }

 private:
  struct Section {
    std::string place;
    double weight;
    bool used = false;
  };

  absl::Status AddItem(const Row& row) {
    ERODE_ASSIGN_OR_RETURN(v1::Question question, ReadQuestion(row, columns_));
    ERODE_ASSIGN_OR_RETURN(const double weight, ParseWeight(Trimmed(row, columns_.weight)));
    question.set_weight(weight);
    if (question.id().empty()) question.set_id(absl::StrCat(battery_.items.size() + 1));
    if (!ids_.insert(question.id()).second) {
      return BadInput("id ", Quoted(question.id()), " appears twice");
    }
    battery_.items.push_back({row.place, std::move(question)});
    return absl::OkStatus();
  }

  absl::Status AddSection(const Row& row) {
    const std::string name(Trimmed(row, columns_.section));
    ERODE_ASSIGN_OR_RETURN(const double weight, ParseWeight(Trimmed(row, columns_.weight)));
    if (sections_.try_emplace(name, Section{row.place, weight}).second) return absl::OkStatus();
    return BadInput("section ", Quoted(name), " already has a weight");
  }

  absl::Status AddIq(const Row& row) {
    ERODE_ASSIGN_OR_RETURN(const double score,
                           ParseNumber(Trimmed(row, columns_.raw_score), "raw_score"));
    ERODE_ASSIGN_OR_RETURN(const double iq, ParseNumber(Trimmed(row, columns_.iq), "iq"));
    if (iqs_.try_emplace(score, iq).second) return absl::OkStatus();
    return BadInput("raw_score ", FormatNumber(score), " appears twice");
  }

  BatteryColumns columns_;
  BatteryContent battery_;
  absl::flat_hash_set<std::string> ids_;
  std::map<std::string, Section> sections_;
  // By raw score.
  std::map<double, double> iqs_;
};

}  // namespace

absl::StatusOr<BatteryContent> ReadBattery(const InputTable& table,
                                           const v1::Battery::Columns& names) {
  if (table.rows.empty()) return BadInput("has no items");
  if (std::ssize(table.rows) > kMaxItems) {
    return BadInput("has ", Count(std::ssize(table.rows), "item"), "; the limit is ",
                    Count(kMaxItems, "item"));
  }
  ERODE_ASSIGN_OR_RETURN(BatteryColumns columns, FindBatteryColumns(table, names));
  BatteryReader reader(std::move(columns));
  for (const Row& row : table.rows) ERODE_RETURN_IF_ERROR(At(row.place, reader.Add(row)));
  return std::move(reader).Finish();
}

}  // namespace erode
