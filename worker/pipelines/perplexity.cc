#include <cmath>
#include <limits>

#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/documents.h"
#include "worker/pipelines/item_tree.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

constexpr int64_t kLongestDefaultWindow = 2048;
// Counting each token once for each window that holds it.
constexpr int64_t kMaxTokens = 50'000'000;

absl::StatusOr<std::vector<InputText>> ReadTexts(const v1::Perplexity& spec, InputReader& inputs) {
  const v1::InputFile& file = spec.has_text() ? spec.text() : spec.documents();
  if (spec.has_text() && (file.folder() || inputs.IsTable(file))) {
    return BadInput(Quoted(file.path()), " is not one text; give it as `documents`");
  }
  if (!spec.column().empty() && !inputs.IsTable(file))
    return BadInput(Quoted(file.path()), " is not a table, so it has no `column`");
  if (spec.has_text()) return inputs.ReadTexts(file, spec.encoding());
  return ReadDocuments(inputs, file, spec.encoding(),
                       spec.column().empty() ? "text" : spec.column());
}

// Each window scores the tokens that no earlier one did, except its first, which has no context.
// Stops early, with false, when `room` runs out.
bool AddWindows(const std::vector<int32_t>& tokens, int64_t window, int64_t stride,
                v1::PreparedItem& item, int64_t& room) {
  const auto size = std::ssize(tokens);
  for (int64_t begin = 0, scored = 0; scored < size && begin + 1 < size; begin += stride) {
    const int64_t end = std::min(begin + window, size);
    room -= end - begin;
    if (room < 0) return false;
    v1::TokenSequence& sequence = *item.add_sequences();
    sequence.mutable_tokens()->Assign(tokens.begin() + begin, tokens.begin() + end);
    sequence.set_scored_from(std::max<int64_t>(scored - begin, 1));
    scored = end;
  }
  return true;
}

absl::StatusOr<v1::PreparedEvaluation> Prepare(const v1::Evaluation& evaluation,
                                               const PrepareContext& context) {
  const v1::Perplexity& spec = evaluation.perplexity();
  if (spec.has_text() == spec.has_documents())
    return BadInput(context.path, ": give either text or documents");
  const int64_t limit = context.config.context;
  const int64_t window = spec.has_window() ? spec.window() : std::min(limit, kLongestDefaultWindow);
  const int64_t stride = spec.has_stride() ? spec.stride() : window;
  if (window > limit) {
    return BadInput(context.path, ".window: ", window, " is more than the model's context of ",
                    limit);
  }
  if (stride > window) {
    return BadInput(context.path, ".stride: ", stride, " is more than the window of ", window,
                    ", so text would be skipped");
  }

  const std::string path = context.path + (spec.has_text() ? ".text" : ".documents");
  ERODE_ASSIGN_OR_RETURN(const auto documents, At(path, ReadTexts(spec, context.inputs)));
  v1::PreparedEvaluation prepared;
  int64_t unread = spec.has_max_tokens() ? spec.max_tokens() : std::numeric_limits<int64_t>::max();
  int64_t room = kMaxTokens;
  for (const InputText& document : documents) {
    if (unread == 0) break;
    ERODE_ASSIGN_OR_RETURN(std::vector<int32_t> tokens, At(path, context.Encode(document.text)));
    tokens.resize(std::min(std::ssize(tokens), unread));
    unread -= std::ssize(tokens);
    v1::PreparedItem& item = *prepared.add_items();
    item.set_id(document.name);
    if (!AddWindows(tokens, window, stride, item, room)) {
      return BadInput(path, ": its windows hold over ", Count(kMaxTokens, "token"),
                      "; set max_tokens or a longer stride");
    }
  }
  if (room == kMaxTokens)
    return BadInput(path, ": has no token to score; a text needs at least two");
  // One text has no other to be told from, and its file's name should not keep it from reuse.
  if (spec.has_text()) prepared.mutable_items(0)->set_id("1");
  return prepared;
}

class PerplexityEvaluator : public EvaluatorOf<LanguageSubject> {
 public:
  PerplexityEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& options)
      : prepared_(prepared), tree_(prepared, options) {}

 private:
  absl::StatusOr<v1::Result> Measure(LanguageSubject& subject) const override {
    ERODE_ASSIGN_OR_RETURN(const auto scores, tree_.Score(subject, Greedy::kSkip));
    v1::Result result;
    v1::Table& table = *result.add_tables();
    table.set_name("items");
    v1::Table::Column& ids = AddColumn(table, "item");
    v1::Table::Column& counts = AddColumn(table, "tokens");
    v1::Table::Column& likelihoods = AddColumn(table, "log_likelihood");
    v1::Table::Column& perplexities = AddColumn(table, "perplexity");

    double all_tokens = 0;
    double all_log_likelihood = 0;
    auto score = scores.begin();
    for (const v1::PreparedItem& item : prepared_.items()) {
      double tokens = 0;
      double log_likelihood = 0;
      for (const v1::TokenSequence& window : item.sequences()) {
        tokens += window.tokens_size() - window.scored_from();
        log_likelihood += score++->log_likelihood;
      }
      ids.add_texts(item.id());
      counts.add_numbers(tokens);
      likelihoods.add_numbers(log_likelihood);
      perplexities.add_numbers(std::exp(-log_likelihood / tokens));
      all_tokens += tokens;
      all_log_likelihood += log_likelihood;
    }
    v1::Metric& perplexity =
        AddMetric(result, "", "perplexity", std::exp(-all_log_likelihood / all_tokens),
                  v1::Metric::DIRECTION_LOWER_IS_BETTER);
    perplexity.set_floor(subject.config().vocabulary);
    perplexity.set_headline(true);
    AddMetric(result, "", "tokens", all_tokens);
    return result;
  }

  const v1::PreparedEvaluation& prepared_;
  ItemTree tree_;
};

}  // namespace

const Pipeline kPerplexity = {"perplexity", Prepare, Load<PerplexityEvaluator>};

}  // namespace erode
