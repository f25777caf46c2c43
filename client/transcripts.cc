#include "client/transcripts.h"

#include <utf8_validity.h>

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "client/axes.h"
#include "common/status.h"
#include "erode/v1/plan.pb.h"

namespace erode {
namespace {

using Json = nlohmann::ordered_json;

template <typename Named>
const Named& FindNamed(const google::protobuf::RepeatedPtrField<Named>& all,
                       std::string_view name) {
  const auto found =
      std::ranges::find_if(all, [&](const Named& each) { return each.name() == name; });
  return found == all.end() ? Named::default_instance() : *found;
}

Json AxisToJson(const v1::Run& run, const std::string& axis) {
  std::string value = AxisOf(run, axis);
  if (value.empty()) return nullptr;
  if (axis == "model" || axis == "method" || axis == "layers") return value;
  const Json number = Json::parse(value, nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : Json(value);
}

}  // namespace

std::string_view Transcript::Text(std::string_view column) const {
  const auto& texts = FindNamed(table.columns(), column).texts();
  return row < texts.size() ? std::string_view(texts[row]) : "";
}

std::optional<double> Transcript::Number(std::string_view column) const {
  const auto& numbers = FindNamed(table.columns(), column).numbers();
  return row < numbers.size() ? std::optional(numbers[row]) : std::nullopt;
}

std::vector<std::string_view> Transcript::Symptoms() const {
  return absl::StrSplit(Text("symptoms"), ' ', absl::SkipEmpty());
}

std::string Transcript::ToJson() const {
  static const std::vector<std::string> axes = AxisNames();
  Json line = {{"run", run.id()}};
  for (const std::string& axis : axes) line[axis] = AxisToJson(run, axis);
  line["evaluation"] = result.evaluation();
  line["item"] = Text("item");
  line["prompt"] = prompt.text();
  for (const v1::Table::Column& column : table.columns()) {
    if (row < column.tokens_size()) line[column.name()] = column.tokens(row).ids();
    if (row < column.numbers_size()) line[column.name()] = column.numbers(row);
    if (row >= column.texts_size()) continue;
    const std::string& bytes = column.texts(row);
    line[column.name()] = bytes;
    if (!utf8_range::IsStructurallyValid(bytes)) {
      line[column.name() + "_base64"] = absl::Base64Escape(bytes);
    }
  }
  line["symptoms"] = Symptoms();
  return line.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

absl::Status TranscriptReader::FetchPrompts(const v1::Run& run) {
  if (model_ == AxisOf(run, "model")) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const v1::GetRunResponse found,
                         session_.CallOn(&Sweeps::GetRun, run.id()));
  v1::RunPlan plan;
  if (!plan.ParseFromString(found.payload())) return absl::DataLossError("its plan is unreadable");
  ERODE_ASSIGN_OR_RETURN(const std::string bytes, session_.Download(plan.study(), found.owner()));
  v1::Study study;
  if (!study.ParseFromString(bytes)) return absl::DataLossError("its study is unreadable");
  // The first result is the damage.
  prompts_.assign(1, {});
  for (const v1::PreparedEvaluation& prepared : study.evaluations()) {
    // Evaluations with no transcripts have details of other kinds.
    v1::Examination details;
    if (!details.ParseFromString(prepared.details())) details.Clear();
    prompts_.push_back(details.interview().prompts());
  }
  model_ = AxisOf(run, "model");
  return absl::OkStatus();
}

absl::Status TranscriptReader::ForEach(const v1::Run& run,
                                       absl::FunctionRef<absl::Status(const Transcript&)> visit) {
  for (int position = 0; position < run.results_size(); ++position) {
    const v1::Result& result = run.results(position);
    const v1::Table& table = FindNamed(result.tables(), kTranscriptsTable);
    if (table.columns().empty()) continue;
    ERODE_RETURN_IF_ERROR(At(absl::StrCat("run ", run.id()), FetchPrompts(run)));
    for (int row = 0; const v1::Interview::Prompt& prompt : prompts_.at(position)) {
      ERODE_RETURN_IF_ERROR(visit({run, result, table, row++, prompt}));
    }
  }
  return absl::OkStatus();
}

}  // namespace erode
