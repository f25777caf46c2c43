#include "worker/pipelines/untrusted.h"

#include <algorithm>

#include "common/spec/check.h"
#include "common/spec/field_rules.h"
#include "common/spec/grid.h"
#include "common/spec/model_check.h"
#include "common/status.h"
#include "erode/v1/interview.pb.h"
#include "worker/models/image/batch.h"
#include "worker/models/model_folder.h"
#include "worker/pipelines/architecture.h"
#include "worker/pipelines/pipeline.h"
#include "worker/pipelines/text_dataset.h"
#include "worker/text/words.h"

namespace erode {
namespace {

// Of a `damage` result.
constexpr int kDamageMetrics = 4;

absl::Status Require(bool holds, std::string_view part) {
  return holds ? absl::OkStatus() : BadInput("the task's ", part, " is malformed");
}

template <typename Values>
bool AllWithin(const Values& values, int64_t first, int64_t end) {
  return std::ranges::all_of(values, [&](int64_t value) { return value >= first && value < end; });
}

bool IsSound(const v1::EncodedTexts& texts, const v1::Vocabulary& vocabulary) {
  return erode::IsSound(texts, vocabulary.words_size(), vocabulary.classes_size());
}

absl::Status CheckOutline(const v1::StoredModel& outline) {
  const v1::Model& model = outline.model();
  const bool images = IsImageModel(model);
  // A spec's rules apply, once the model has the data that a plan leaves out.
  v1::SweepSpec spec;
  spec.add_evaluate()->mutable_classification();
  v1::Training& training = *(*spec.add_model() = model).mutable_train();
  (images ? training.mutable_images()->add_files() : training.mutable_data()->add_files())
      ->set_path("data");
  ERODE_RETURN_IF_ERROR(At("the task's model is malformed", CheckSpec(spec)));
  v1::Model filled = model;
  ArchitectureOf(model).set_defaults(filled);
  ERODE_RETURN_IF_ERROR(Require(
      filled.ByteSizeLong() == model.ByteSizeLong() && outline.has_network() == images, "model"));
  const v1::Vocabulary& vocabulary = outline.vocabulary();
  ERODE_RETURN_IF_ERROR(Require(
      vocabulary.classes_size() >= 2 && vocabulary.words().empty() == images, "vocabulary"));
  ERODE_RETURN_IF_ERROR(At("the task's model", ArchitectureOf(model).anatomy(outline).status()));
  return Require(
      !images || outline.network().layers().rbegin()->channels() == vocabulary.classes_size(),
      "vocabulary");
}

bool IsSound(const v1::Dataset& dataset, const v1::Model& model) {
  const v1::Vocabulary& vocabulary = dataset.vocabulary();
  if (!IsImageModel(model)) {
    return !dataset.training().labels().empty() && IsSound(dataset.training(), vocabulary) &&
           IsSound(dataset.held_out(), vocabulary);
  }
  const v1::ImageSets& sets = dataset.images();
  return (TotalEpochs(model.train()) == 0 || !sets.training().labels().empty()) &&
         erode::IsSound(sets.training(), vocabulary.classes_size()) &&
         erode::IsSound(sets.test(), vocabulary.classes_size());
}

bool FitsClassifier(const v1::PreparedEvaluation& prepared, const v1::StoredModel& model,
                    Baselines baselines) {
  const auto details = DetailsOf<v1::PreparedClassification>(prepared);
  const v1::Vocabulary& vocabulary = model.vocabulary();
  const bool images = details.has_images();
  const int items = images ? details.images().labels_size() : details.texts().labels_size();
  const int numbers = images ? details.images().numbers_size() : details.texts().numbers_size();
  return prepared.kind() == kClassification.kind && images == model.has_network() &&
         (!images || erode::IsSound(details.images(), vocabulary.classes_size())) &&
         IsSound(details.texts(), vocabulary) &&
         details.classes_size() == vocabulary.classes_size() &&
         (!details.per_item() || numbers == items) &&
         details.intact_choices_size() == (baselines == Baselines::kPresent ? items : 0) &&
         AllWithin(details.intact_choices(), -1, details.classes_size());
}

bool IsScorable(const v1::PreparedItem& item, const DecoderConfig& config) {
  return std::cmp_less(item.answer_index(), item.sequences_size()) &&
         std::ranges::all_of(item.sequences(), [&](const v1::TokenSequence& sequence) {
           return sequence.scored_from() >= 1 &&
                  std::cmp_less(sequence.scored_from(), sequence.tokens_size()) &&
                  sequence.tokens_size() - 1 <= config.context &&
                  AllWithin(sequence.tokens(), 0, config.vocabulary);
         });
}

bool IsPrompt(const v1::PreparedItem& item, int64_t new_tokens, const DecoderConfig& config) {
  if (item.sequences_size() != 1) return false;
  const v1::TokenSequence& prompt = item.sequences(0);
  return !prompt.tokens().empty() && std::cmp_equal(prompt.scored_from(), prompt.tokens_size()) &&
         prompt.tokens_size() + new_tokens <= config.context &&
         AllWithin(prompt.tokens(), 0, config.vocabulary);
}

bool IsSoundQuestion(const v1::Question& question) {
  return !question.answers().empty() && AllWithin(question.answers(), 0, question.choices_size()) &&
         (question.type() != v1::Question::TYPE_DOUBLE_MEANING ||
          !SplitWords(question.choices(0)).empty());
}

bool IsSoundInterview(const v1::PreparedEvaluation& prepared, const v1::Examination& details,
                      const DecoderConfig& config) {
  const v1::Interview& interview = details.interview();
  int64_t asked = 0;
  for (const v1::Interview::Prompt& prompt : interview.prompts()) {
    if (prompt.items().empty()) return false;
    asked += prompt.items_size();
  }
  const auto is_prompt = [&](const v1::PreparedItem& item) {
    return IsPrompt(item, interview.max_new_tokens(), config);
  };
  return interview.prompts_size() == prepared.items_size() && interview.max_new_tokens() >= 1 &&
         std::ranges::all_of(prepared.items(), is_prompt) && interview.temperature() >= 0 &&
         interview.top_p() >= 0 && std::ranges::none_of(interview.stop(), &std::string::empty) &&
         (interview.opening_spellings().empty() ||
          interview.opening_spellings_size() == interview.spellings_size()) &&
         details.questions_size() == (prepared.kind() == kBattery.kind ? asked : 0) &&
         std::ranges::all_of(details.questions(), IsSoundQuestion);
}

bool FitsDecoder(const v1::PreparedEvaluation& prepared, const DecoderConfig& config) {
  if (prepared.items().empty()) return false;
  const auto details = DetailsOf<v1::Examination>(prepared);
  const bool battery = prepared.kind() == kBattery.kind;
  if (prepared.kind() == kGeneration.kind || (battery && details.has_interview())) {
    return IsSoundInterview(prepared, details, config);
  }
  if (!battery && prepared.kind() != kPerplexity.kind) return false;
  // A document of one token has no window.
  return std::ranges::all_of(prepared.items(), [&](const v1::PreparedItem& item) {
    return (!battery && item.sequences().empty()) || IsScorable(item, config);
  });
}

}  // namespace

absl::Status CheckDamage(const v1::Damage& damage) {
  v1::Method method = damage.method();
  absl::Status status =
      method.erosions().empty() ? absl::OkStatus() : VisitMessages(method, CheckFields, "method");
  for (const auto& [axis, dose] : damage.doses()) {
    const Field* field = v1::Grid::descriptor()->FindFieldByName(axis);
    status.Update(field != nullptr ? CheckBounds(dose, *field, axis) : BadInput("unknown axis"));
  }
  for (const std::string& axis : status.ok() ? AxesOf(method) : std::set<std::string>()) {
    if (!damage.doses().contains(axis)) status.Update(BadInput(axis, ": is missing"));
  }
  ERODE_RETURN_IF_ERROR(At("the task's damage is malformed", status));
  return Require(method.erosions().empty() || damage.step() <= method.steps(), "damage");
}

absl::Status CheckStudy(const v1::Study& study) {
  const bool known = v1::Dtype_IsValid(study.dtype()) && study.dtype() != v1::DTYPE_UNSPECIFIED;
  return Require(known && study.source().empty() != study.trained().empty(), "study");
}

absl::Status CheckEvaluations(const v1::Study& study, const Model& model, Baselines baselines) {
  const auto fits = [&](const v1::PreparedEvaluation& prepared) {
    if (const auto pipeline = FindPipeline(prepared.kind()); pipeline.ok() && (*pipeline)->fits) {
      return (*pipeline)->fits(prepared, model, baselines == Baselines::kPresent);
    }
    const auto* trained = dynamic_cast<const TrainedModel*>(&model);
    return trained != nullptr
               ? FitsClassifier(prepared, trained->stored(), baselines)
               : FitsDecoder(prepared, dynamic_cast<const ModelFolder&>(model).config());
  };
  return Require(std::ranges::all_of(study.evaluations(), fits), "study");
}

absl::Status CheckTraining(const v1::TrainPlan& plan, const v1::Dataset& dataset) {
  ERODE_RETURN_IF_ERROR(CheckOutline(OutlineOf(plan, dataset.vocabulary())));
  ERODE_RETURN_IF_ERROR(CheckDamage(plan.noise()));
  const auto& erosions = plan.noise().method().erosions();
  ERODE_RETURN_IF_ERROR(Require(
      !plan.has_noise() || (erosions.size() == 1 && erosions[0].has_training_noise()), "damage"));
  return Require(IsSound(dataset, plan.model()), "data set");
}

absl::Status CheckStoredModel(const v1::StoredModel& stored) {
  ERODE_RETURN_IF_ERROR(CheckOutline(stored));
  return Require(stored.noise().metrics_size() <= kDamageMetrics, "model");
}

}  // namespace erode
