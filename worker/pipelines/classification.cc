// How well a trained model labels texts.
#include <algorithm>
#include <cmath>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/class_scores.h"
#include "worker/pipelines/pipeline.h"
#include "worker/pipelines/text_cnn_subject.h"
#include "worker/pipelines/text_dataset.h"

namespace erode {
namespace {

constexpr int kMaxItemRows = 200'000;

absl::StatusOr<v1::PreparedEvaluation> Prepare(const v1::Evaluation& evaluation,
                                               const TrainedContext& context) {
  const v1::Classification& spec = evaluation.classification();
  const v1::Vocabulary& vocabulary = context.dataset.vocabulary();
  v1::PreparedClassification details;
  *details.mutable_classes() = vocabulary.classes();
  details.set_per_item(spec.per_item());
  if (spec.has_data()) {
    ERODE_ASSIGN_OR_RETURN(
        *details.mutable_texts(),
        At(context.path + ".data", ReadEncodedTexts(spec.data(), vocabulary, context.inputs)));
  } else {
    *details.mutable_texts() = context.dataset.held_out();
  }
  if (!spec.per_item()) {
    details.mutable_texts()->clear_numbers();
  } else if (details.texts().labels_size() > kMaxItemRows) {
    return BadInput(context.path, ".per_item: would keep ",
                    Count(details.texts().labels_size(), "row"), " of each run; the limit is ",
                    Count(kMaxItemRows, "row"));
  }
  v1::PreparedEvaluation prepared;
  prepared.set_details(details.SerializeAsString());
  return prepared;
}

// Some texts, ready to be put to one subject after another.
class Examiner {
 public:
  explicit Examiner(const v1::PreparedClassification& details)
      : texts_(details.texts()),
        outputs_(OutputsFor(details.classes_size())),
        batches_(TextBatch::Split(texts_)) {}

  // Calls visit(text, prediction) for each text in order.
  template <typename Visit>
  absl::Status Ask(TextCnnSubject& subject, Visit visit) const {
    int32_t text = 0;
    Prediction prediction;
    const auto ask = [&](const TextBatch& batch) -> absl::Status {
      ERODE_ASSIGN_OR_RETURN(const auto values, subject.Classify(batch, !subject.redraws()));
      for (std::span rest = values; !rest.empty(); rest = rest.subspan(outputs_)) {
        prediction.Read(rest.first(outputs_));
        visit(text++, prediction);
      }
      return absl::OkStatus();
    };
    for (auto batch = batches_.begin(); text < texts_.labels_size();) {
      if (subject.redraws()) {
        subject.Redraw(text);
        ERODE_RETURN_IF_ERROR(ask(TextBatch(texts_, {&text, 1})));
      } else {
        ERODE_RETURN_IF_ERROR(ask(*batch++));
      }
    }
    return absl::OkStatus();
  }

 private:
  const v1::EncodedTexts& texts_;
  const int outputs_;
  const std::vector<TextBatch> batches_;
};

absl::Status AddBaseline(v1::PreparedEvaluation& prepared, Subject& intact) {
  auto details = DetailsOf<v1::PreparedClassification>(prepared);
  ERODE_RETURN_IF_ERROR(Examiner(details).Ask(dynamic_cast<TextCnnSubject&>(intact),
                                              [&](int /*text*/, const Prediction& prediction) {
                                                details.add_intact_choices(prediction.choice());
                                              }));
  prepared.set_details(details.SerializeAsString());
  return absl::OkStatus();
}

class ClassificationEvaluator : public EvaluatorOf<TextCnnSubject> {
 public:
  ClassificationEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& /*options*/)
      : details_(DetailsOf<v1::PreparedClassification>(prepared)), examiner_(details_) {}

 private:
  struct Row {
    int32_t number;
    int label;
    int choice;
    double loss;
  };

  absl::StatusOr<v1::Result> Measure(TextCnnSubject& subject) const override {
    std::vector<Row> rows;
    ClassTally whole;
    std::vector<ClassTally> by_class(details_.classes_size());
    double entropy = 0;
    double agreed = 0;
    double non_finite = 0;
    ERODE_RETURN_IF_ERROR(examiner_.Ask(subject, [&](int text, const Prediction& prediction) {
      const int label = details_.texts().labels(text);
      whole.Add(prediction, label);
      by_class[label].Add(prediction, label);
      entropy += prediction.Entropy();
      if (const int intact = details_.intact_choices(text); intact >= 0) {
        agreed += prediction.Credit(intact);
      }
      non_finite += prediction.finite() ? 0 : 1;
      if (!details_.per_item()) return;
      rows.push_back(
          {details_.texts().numbers(text), label, prediction.choice(), prediction.Loss(label)});
    }));

    v1::Result result;
    if (details_.per_item()) *result.add_tables() = Tabulate(std::move(rows));
    constexpr auto kHigher = v1::Metric::DIRECTION_HIGHER_IS_BETTER;
    constexpr auto kLower = v1::Metric::DIRECTION_LOWER_IS_BETTER;
    const auto texts = static_cast<double>(whole.count());
    const double chance = 1.0 / details_.classes_size();
    const auto add = [&](std::string_view name, double value, v1::Metric::Direction direction,
                         double floor) -> v1::Metric& {
      v1::Metric& metric = AddMetric(result, "", name, value, direction);
      metric.set_floor(floor);
      return metric;
    };
    add("accuracy", whole.accuracy(), kHigher, chance).set_headline(true);
    add("error_rate", 1 - whole.accuracy(), kLower, 1 - chance);
    add("loss", whole.loss(), kLower, -std::log(chance));
    AddMetric(result, "", "entropy", entropy / texts);
    add("agreement", agreed / texts, kHigher, chance);
    AddMetric(result, "", "non_finite", non_finite / texts, kLower);
    AddMetric(result, "", "texts", texts);
    for (int label = 0; label < details_.classes_size(); ++label) {
      if (by_class[label].count() == 0) continue;
      AddMetric(result, details_.classes(label), "accuracy", by_class[label].accuracy(), kHigher);
    }
    return result;
  }

  v1::Table Tabulate(std::vector<Row> rows) const {
    std::ranges::sort(rows, {}, &Row::number);
    v1::Table table;
    table.set_name("items");
    v1::Table::Column& items = AddColumn(table, "item");
    v1::Table::Column& labels = AddColumn(table, "label");
    v1::Table::Column& predictions = AddColumn(table, "prediction");
    v1::Table::Column& losses = AddColumn(table, "loss");
    for (const Row& row : rows) {
      items.add_numbers(row.number);
      labels.add_texts(details_.classes(row.label));
      predictions.add_texts(row.choice >= 0 ? details_.classes(row.choice) : "");
      losses.add_numbers(row.loss);
    }
    return table;
  }

  const v1::PreparedClassification details_;
  const Examiner examiner_;
};

}  // namespace

const Pipeline kClassification = {.kind = "classification",
                                  .load = Load<ClassificationEvaluator>,
                                  .prepare_trained = Prepare,
                                  .add_baseline = AddBaseline};

}  // namespace erode
