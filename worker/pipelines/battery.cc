// Questions with known answers: where they come from, and which scoring takes them.
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/battery_scoring.h"
#include "worker/text/number_series.h"
#include "worker/text/wording.h"

namespace erode {
namespace {

bool IsWritten(const v1::Battery& spec) {
  return spec.scoring() == v1::Battery::SCORING_GENERATION;
}

absl::Status CheckOptions(const v1::Battery& spec, const std::string& path) {
  if (spec.has_items() == spec.has_number_series()) {
    return BadInput(path, ": give either items or number_series");
  }
  if (!spec.template_().empty() && !absl::StrContains(spec.template_(), kPromptMark)) {
    return BadInput(path, ".template: ", Quoted(spec.template_()), " lacks ", kPromptMark);
  }
  for (const auto& [name, given] :
       {std::pair{"columns", spec.has_columns()}, {"encoding", !spec.encoding().empty()}}) {
    if (given && !spec.has_items())
      return BadInput(path, ".", name, ": is only for a file of items");
  }
  for (const auto& [name, given] : {std::pair{"items_per_prompt", spec.has_items_per_prompt()},
                                    {"max_new_tokens", spec.has_max_new_tokens()},
                                    {"stop", !spec.stop().empty()},
                                    {"sampling", spec.has_sampling()},
                                    {"chat", spec.has_chat()}}) {
    if (given && !IsWritten(spec))
      return BadInput(path, ".", name, ": needs `scoring: generation`");
  }
  return absl::OkStatus();
}

BatteryContent MakeSeries(const v1::Battery& spec, const std::string& path) {
  BatteryContent battery;
  const auto count = static_cast<int>(spec.number_series().count());
  for (const NumberSeries& series : MakeNumberSeries(count, spec.number_series().seed())) {
    BatteryItem& item = battery.items.emplace_back();
    v1::Question& question = item.question;
    question.set_id(absl::StrCat(battery.items.size()));
    question.set_section("number_series");
    question.set_weight(1);
    item.place = absl::StrCat(path, ": series ", question.id());
    const std::string terms = absl::StrJoin(series.terms, ", ");
    if (IsWritten(spec)) {
      question.set_type(v1::Question::TYPE_NUMBER_SERIES);
      question.set_prompt(absl::StrCat(terms, ", ", kGap));
      question.add_choices(absl::StrCat(series.choices[series.answer_index]));
      question.add_answers(0);
    } else {
      question.set_type(v1::Question::TYPE_CHOICE);
      question.set_prompt(absl::StrCat("Number series: ", terms, ","));
      for (const int choice : series.choices) question.add_choices(absl::StrCat(choice));
      question.add_answers(series.answer_index);
    }
  }
  return battery;
}

absl::StatusOr<BatteryContent> ReadContent(const v1::Battery& spec, const PrepareContext& context) {
  if (spec.has_number_series()) return MakeSeries(spec, context.path + ".number_series");
  v1::InputFile file = spec.items();
  if (IsWritten(spec) && file.path() == "builtin:iq") file.set_path("builtin:iq_generation");
  const std::string path = context.path + ".items";
  ERODE_ASSIGN_OR_RETURN(const InputTable table,
                         At(path, context.inputs.ReadTable(file, spec.encoding())));
  ERODE_ASSIGN_OR_RETURN(BatteryContent battery, At(path, ReadBattery(table, spec.columns())));
  for (BatteryItem& item : battery.items) item.place = absl::StrCat(path, ": ", item.place);
  return battery;
}

absl::StatusOr<v1::PreparedEvaluation> Prepare(const v1::Evaluation& evaluation,
                                               const PrepareContext& context) {
  const v1::Battery& spec = evaluation.battery();
  ERODE_RETURN_IF_ERROR(CheckOptions(spec, context.path));
  ERODE_ASSIGN_OR_RETURN(const BatteryContent battery, ReadContent(spec, context));
  return (IsWritten(spec) ? PrepareWritten : PrepareLikelihood)(spec, battery, context);
}

std::unique_ptr<Evaluator> LoadEither(const v1::PreparedEvaluation& prepared,
                                      const TreeOptions& options) {
  const bool written = DetailsOf<v1::Examination>(prepared).has_interview();
  return (written ? LoadWritten : LoadLikelihood)(prepared, options);
}

}  // namespace

const Pipeline kBattery = {"battery", Prepare, LoadEither};

}  // namespace erode
