// A battery scored by likelihood: the model's answer is the choice that it finds likeliest.
#include <map>

#include <absl/strings/ascii.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/battery_marks.h"
#include "worker/pipelines/battery_scoring.h"
#include "worker/pipelines/item_tree.h"

namespace erode {
namespace {

// An analogy's choices become the twelve ways to complete it.
v1::Question WithOneAnswer(const v1::Question& question) {
  if (question.type() != v1::Question::TYPE_ANALOGY) return question;
  v1::Question pairs = question;
  pairs.clear_choices();
  pairs.clear_answers();
  for (int first = 0; first < question.choices_size(); ++first) {
    for (int second = 0; second < question.choices_size(); ++second) {
      if (first == second) continue;
      if (first == question.answers(0) && second == question.answers(1)) {
        pairs.add_answers(pairs.choices_size());
      }
      pairs.add_choices(absl::StrCat(question.choices(first), " is to ", question.choices(second)));
    }
  }
  return pairs;
}

// The boundary rule. Prompt and choice are joined by a space, unless one of them brings its own,
// and tokenised as one text. Scoring starts at the first token where any choice's text departs from
// the prompt's alone, less its trailing space; so every choice is scored from the same context.
absl::StatusOr<v1::PreparedItem> Tokenize(const v1::Question& item, const std::string& prompt,
                                          const PrepareContext& context) {
  ERODE_ASSIGN_OR_RETURN(const auto alone,
                         context.Encode(absl::StripTrailingAsciiWhitespace(prompt)));
  v1::PreparedItem prepared;
  prepared.set_id(item.id());
  prepared.set_section(item.section());
  prepared.set_weight(item.weight());
  prepared.set_answer_index(item.answers(0));
  auto shared = std::ssize(alone);
  for (const std::string& choice : item.choices()) {
    const bool spaced = absl::ascii_isspace(prompt.back()) || absl::ascii_isspace(choice.front());
    ERODE_ASSIGN_OR_RETURN(const auto tokens,
                           context.Encode(absl::StrCat(prompt, spaced ? "" : " ", choice)));
    if (std::ssize(tokens) - 1 > context.config.context) {
      return BadInput("has ", tokens.size(), " tokens, and the model's context is ",
                      context.config.context);
    }
    shared = std::min({shared, std::ranges::mismatch(tokens, alone).in1 - tokens.begin(),
                       std::ssize(tokens) - 1});
    v1::TokenSequence& sequence = *prepared.add_sequences();
    sequence.mutable_tokens()->Assign(tokens.begin(), tokens.end());
    sequence.set_characters(CountCodePoints(choice));
  }
  if (shared < 1)
    return BadInput("its prompt and a choice merge into one token, leaving no context");
  for (v1::TokenSequence& sequence : *prepared.mutable_sequences())
    sequence.set_scored_from(shared);
  return prepared;
}

// The result of one item, or the sum of several.
struct Tally {
  Tally& operator+=(const Tally& other) {
    items += other.items;
    chance += other.chance;
    correct += other.correct;
    correct_normalized += other.correct_normalized;
    log_likelihood += other.log_likelihood;
    return *this;
  }

  double items = 0;
  double chance = 0;
  double correct = 0;
  double correct_normalized = 0;
  double log_likelihood = 0;
};

// An item with no choices is right when greedy decoding gives its answer.
std::pair<Tally, int> MarkItem(const v1::PreparedItem& item,
                               absl::Span<const SequenceScore> scores) {
  const auto answer = static_cast<int>(item.answer_index());
  const double log_likelihood = scores[answer].log_likelihood;
  if (scores.size() == 1) {
    const double credit = std::isfinite(log_likelihood) ? scores[0].greedy : 0;
    return {{1, 0, credit, credit, log_likelihood}, -1};
  }
  std::vector<double> sums;
  std::vector<double> per_character;
  for (int choice = 0; choice < item.sequences_size(); ++choice) {
    sums.push_back(scores[choice].log_likelihood);
    per_character.push_back(sums.back() / item.sequences(choice).characters());
  }
  const Mark mark = MarkChoices(sums, answer);
  return {{1, 1.0 / item.sequences_size(), mark.credit, MarkChoices(per_character, answer).credit,
           log_likelihood},
          mark.chosen};
}

void AddMetrics(v1::Result& result, std::string_view scope, const Tally& tally) {
  constexpr auto kHigher = v1::Metric::DIRECTION_HIGHER_IS_BETTER;
  v1::Metric& accuracy = AddMetric(result, scope, "accuracy", tally.correct / tally.items, kHigher);
  accuracy.set_floor(tally.chance / tally.items);
  accuracy.set_headline(scope.empty());
  AddMetric(result, scope, "accuracy_normalized", tally.correct_normalized / tally.items, kHigher)
      .set_floor(accuracy.floor());
  AddMetric(result, scope, "answer_log_likelihood", tally.log_likelihood / tally.items, kHigher);
}

class LikelihoodEvaluator : public EvaluatorOf<LanguageSubject> {
 public:
  LikelihoodEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
      : prepared_(prepared),
        iq_table_(DetailsOf<v1::Examination>(prepared).iq_table()),
        tree_(prepared, options) {}

 private:
  absl::StatusOr<v1::Result> Measure(LanguageSubject& subject) const override {
    const bool open_items = std::ranges::any_of(
        prepared_.items(), [](const v1::PreparedItem& item) { return item.sequences_size() == 1; });
    ERODE_ASSIGN_OR_RETURN(const auto scores,
                           tree_.Score(subject, open_items ? Greedy::kCompute : Greedy::kSkip));
    v1::Result result;
    v1::Table& table = *result.add_tables();
    table.set_name("items");
    v1::Table::Column& ids = AddColumn(table, "item");
    v1::Table::Column& sections = AddColumn(table, "section");
    v1::Table::Column& chosen = AddColumn(table, "chosen_index");
    v1::Table::Column& correct = AddColumn(table, "correct");
    v1::Table::Column& correct_normalized = AddColumn(table, "correct_normalized");
    v1::Table::Column& likelihoods = AddColumn(table, "answer_log_likelihood");

    std::map<std::string, Tally> scopes;
    RawScore raw_score;
    absl::Span<const SequenceScore> rest = scores;
    for (const v1::PreparedItem& item : prepared_.items()) {
      const auto [tally, choice] = MarkItem(item, rest.first(item.sequences_size()));
      rest.remove_prefix(item.sequences_size());
      raw_score.Add(item.weight(), tally.correct, tally.chance);
      scopes[""] += tally;
      if (!item.section().empty()) scopes[item.section()] += tally;
      ids.add_texts(item.id());
      sections.add_texts(item.section());
      chosen.add_numbers(choice);
      correct.add_numbers(tally.correct);
      correct_normalized.add_numbers(tally.correct_normalized);
      likelihoods.add_numbers(tally.log_likelihood);
    }
    raw_score.Report(iq_table_, result);
    for (const auto& [scope, tally] : scopes) AddMetrics(result, scope, tally);
    return result;
  }

  const v1::PreparedEvaluation& prepared_;
  IqTable iq_table_;
  ItemTree tree_;
};

}  // namespace

absl::StatusOr<v1::PreparedEvaluation> PrepareLikelihood(const v1::Battery& spec,
                                                         const BatteryContent& battery,
                                                         const PrepareContext& context) {
  v1::PreparedEvaluation prepared;
  for (const auto& [place, question] : battery.items) {
    const std::string prompt = ApplyTemplate(spec, question.prompt());
    ERODE_ASSIGN_OR_RETURN(*prepared.add_items(),
                           At(place, Tokenize(WithOneAnswer(question), prompt, context)));
  }
  v1::Examination details;
  *details.mutable_iq_table() = battery.iq_table;
  prepared.set_details(details.SerializeAsString());
  return prepared;
}

std::unique_ptr<Evaluator> LoadLikelihood(const v1::PreparedEvaluation& prepared,
                                          const TreeOptions& options) {
  return Load<LikelihoodEvaluator>(prepared, options);
}

}  // namespace erode
