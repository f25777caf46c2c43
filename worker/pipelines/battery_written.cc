// A battery scored by generation.
#include <map>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/battery_scoring.h"
#include "worker/pipelines/interview_plan.h"
#include "worker/pipelines/interviewer.h"
#include "worker/text/answers.h"
#include "worker/text/wording.h"
#include "worker/text/words.h"

namespace erode {
namespace {

constexpr uint32_t kNewTokensPerItem = 32;
constexpr int kLetters = 26;

absl::Status CheckAnswerable(const v1::Question& question) {
  if (question.choices_size() > kLetters) {
    return BadInput("has ", question.choices_size(), " choices, and there are letters for ",
                    kLetters);
  }
  if (question.type() == v1::Question::TYPE_CHOICE) return absl::OkStatus();
  for (const std::string& text : question.choices()) {
    const size_t words = SplitWords(text).size();
    if (words == 0)
      return BadInput(Quoted(text), " has no letter or digit to look for in a response");
    if (words > 1 && question.type() == v1::Question::TYPE_DOUBLE_MEANING) {
      return BadInput("the answer of a double_meaning is one word, not ", Quoted(text));
    }
  }
  return absl::OkStatus();
}

// Our wording supplies the spaces.
v1::Question Trimmed(v1::Question question) {
  absl::StripAsciiWhitespace(question.mutable_prompt());
  for (std::string& choice : *question.mutable_choices()) absl::StripAsciiWhitespace(&choice);
  return question;
}

// The items of a prompt share their section and type. Prompts go by their first items.
std::vector<std::vector<const BatteryItem*>> GroupIntoPrompts(const std::vector<BatteryItem>& items,
                                                              size_t size) {
  std::vector<std::vector<const BatteryItem*>> groups;
  absl::flat_hash_map<std::pair<std::string_view, int>, size_t> latest;
  for (const BatteryItem& item : items) {
    const auto [group, is_new] =
        latest.try_emplace({item.question.section(), item.question.type()});
    if (is_new || groups[group->second].size() == size) {
      group->second = groups.size();
      groups.emplace_back();
    }
    groups[group->second].push_back(&item);
  }
  return groups;
}

struct Tally {
  double items = 0;
  double chance = 0;
  double correct = 0;
  double unanswered = 0;
};

// The marks of one run.
class Marks {
 public:
  explicit Marks(v1::Table& table)
      : ids_(AddColumn(table, "item")),
        sections_(AddColumn(table, "section")),
        given_(AddColumn(table, "given")),
        correct_(AddColumn(table, "correct")) {
    table.set_name("items");
  }

  void Add(const v1::Question& question, const Answer& answer) {
    ids_.add_texts(question.id());
    sections_.add_texts(question.section());
    given_.add_texts(answer.given);
    correct_.add_numbers(answer.correct);
    const double chance = ChanceOf(question);
    raw_score_.Add(question.weight(), answer.correct, chance);
    for (const std::string& scope : std::set<std::string>{"", question.section()}) {
      Tally& tally = scopes_[scope];
      tally.items += 1;
      tally.chance += chance;
      tally.correct += answer.correct;
      tally.unanswered += answer.given.empty();
    }
  }

  void Report(const IqTable& iq_table, v1::Result& result) const {
    raw_score_.Report(iq_table, result);
    for (const auto& [scope, tally] : scopes_) {
      v1::Metric& accuracy = AddMetric(result, scope, "accuracy", tally.correct / tally.items,
                                       v1::Metric::DIRECTION_HIGHER_IS_BETTER);
      accuracy.set_floor(tally.chance / tally.items);
      accuracy.set_headline(scope.empty());
      AddMetric(result, scope, "unanswered", tally.unanswered / tally.items,
                v1::Metric::DIRECTION_LOWER_IS_BETTER)
          .set_headline(scope.empty());
    }
  }

 private:
  v1::Table::Column& ids_;
  v1::Table::Column& sections_;
  v1::Table::Column& given_;
  v1::Table::Column& correct_;
  std::map<std::string, Tally> scopes_;
  RawScore raw_score_;
};

class WrittenEvaluator : public EvaluatorOf<LanguageSubject> {
 public:
  WrittenEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
      : interviewer_(prepared, options) {}

 private:
  absl::StatusOr<v1::Result> Measure(LanguageSubject& subject) const override {
    ERODE_ASSIGN_OR_RETURN(const std::vector<Response> responses, interviewer_.Ask(subject));
    const v1::Examination& details = interviewer_.details();
    v1::Result result;
    Marks marks(*result.add_tables());
    std::vector<double> correct;
    auto question = details.questions().begin();
    for (const Response& response : responses) {
      for (const Answer& answer : response.answers) marks.Add(*question++, answer);
      correct.push_back(std::ranges::count_if(response.answers, &Answer::correct));
    }
    marks.Report(details.iq_table(), result);
    AddColumn(interviewer_.Report(responses, result), "correct")
        .mutable_numbers()
        ->Assign(correct.begin(), correct.end());
    return result;
  }

  Interviewer interviewer_;
};

}  // namespace

absl::StatusOr<v1::PreparedEvaluation> PrepareWritten(const v1::Battery& spec,
                                                      const BatteryContent& battery,
                                                      const PrepareContext& context) {
  const uint32_t size = spec.has_items_per_prompt() ? spec.items_per_prompt() : 1;
  ERODE_ASSIGN_OR_RETURN(InterviewPlan plan,
                         InterviewPlan::Start(spec, kNewTokensPerItem * size, context));
  const bool own_wording = spec.template_().empty();
  if (own_wording && !plan.is_chat() && spec.stop().empty()) plan.AddStop(kNextQuestion);
  v1::Examination details;
  *details.mutable_iq_table() = battery.iq_table;
  for (const auto& group : GroupIntoPrompts(battery.items, size)) {
    std::vector<v1::Question> questions;
    std::vector<std::string> ids;
    for (const BatteryItem* item : group) {
      ERODE_RETURN_IF_ERROR(At(item->place, CheckAnswerable(item->question)));
      questions.push_back(*details.add_questions() = Trimmed(item->question));
      ids.push_back(item->question.id());
    }
    const std::string text = own_wording ? WordPrompt(questions, plan.is_chat())
                                         : ApplyTemplate(spec, WordQuestions(questions));
    ERODE_RETURN_IF_ERROR(At(group.front()->place + ": its prompt", plan.Ask(text, ids)));
  }
  return std::move(plan).Finish(std::move(details));
}

std::unique_ptr<Evaluator> LoadWritten(const v1::PreparedEvaluation& prepared,
                                       const TreeOptions& options) {
  return Load<WrittenEvaluator>(prepared, options);
}

}  // namespace erode
