// Responses to open prompts, and their symptoms.
#include <absl/container/flat_hash_set.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/documents.h"
#include "worker/pipelines/interview_plan.h"
#include "worker/pipelines/interviewer.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

constexpr uint32_t kDefaultNewTokens = 64;

absl::StatusOr<std::vector<InputText>> ReadPrompts(const v1::Generation& spec,
                                                   InputReader& inputs) {
  const v1::Generation::Prompts& given = spec.prompts();
  if (given.has_file() == !given.texts().empty()) return BadInput("give either texts or a file");
  std::vector<InputText> prompts;
  if (given.has_file()) {
    ERODE_ASSIGN_OR_RETURN(prompts, ReadDocuments(inputs, given.file(), spec.encoding(), "prompt"));
  }
  // Spaces around a line or a cell, and the newline that ends a file, are seldom meant, and they
  // change how a model goes on.
  const char* const stray = given.file().folder() ? " \t\n" : " \t";
  for (InputText& prompt : prompts) {
    prompt.text.erase(prompt.text.find_last_not_of(stray) + 1);
    prompt.text.erase(0, prompt.text.find_first_not_of(stray));
  }
  for (const std::string& text : given.texts()) {
    prompts.push_back({absl::StrCat(prompts.size() + 1), text});
  }
  if (prompts.empty()) return BadInput("has no prompts");
  return prompts;
}

absl::StatusOr<v1::PreparedEvaluation> Prepare(const v1::Evaluation& evaluation,
                                               const PrepareContext& context) {
  const v1::Generation& spec = evaluation.generation();
  const std::string path = context.path + ".prompts";
  ERODE_ASSIGN_OR_RETURN(const auto prompts, At(path, ReadPrompts(spec, context.inputs)));
  ERODE_ASSIGN_OR_RETURN(InterviewPlan plan,
                         InterviewPlan::Start(spec, kDefaultNewTokens, context));
  absl::flat_hash_set<std::string_view> ids;
  for (const auto& [id, text] : prompts) {
    if (!ids.insert(id).second) return BadInput(path, ": id ", Quoted(id), " appears twice");
    ERODE_RETURN_IF_ERROR(At(absl::StrCat(path, ": prompt ", Printable(id)), plan.Ask(text, {id})));
  }
  return std::move(plan).Finish();
}

class GenerationEvaluator : public EvaluatorOf<LanguageSubject> {
 public:
  GenerationEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
      : interviewer_(prepared, options) {}

 private:
  absl::StatusOr<v1::Result> Measure(LanguageSubject& subject) const override {
    ERODE_ASSIGN_OR_RETURN(const std::vector<Response> responses, interviewer_.Ask(subject));
    v1::Result result;
    interviewer_.Report(responses, result);
    return result;
  }

  Interviewer interviewer_;
};

}  // namespace

const Pipeline kGeneration = {"generation", Prepare, Load<GenerationEvaluator>};

}  // namespace erode
