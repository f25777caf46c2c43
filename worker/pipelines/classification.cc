// How well a trained model labels texts or images.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/class_scores.h"
#include "worker/pipelines/image_dataset.h"
#include "worker/pipelines/image_subject.h"
#include "worker/pipelines/pipeline.h"
#include "worker/pipelines/text_cnn_subject.h"
#include "worker/pipelines/text_dataset.h"

namespace erode {
namespace {

constexpr int kMaxItemRows = 200'000;

using Numbers = google::protobuf::RepeatedField<int32_t>;

const Numbers& LabelsOf(const v1::PreparedClassification& details) {
  return details.has_images() ? details.images().labels() : details.texts().labels();
}

absl::StatusOr<v1::EncodedTexts> ChooseTexts(const v1::Classification& spec,
                                             const TrainedContext& context) {
  if (spec.has_images() || spec.has_max_images()) {
    return BadInput(context.path, spec.has_images() ? ".images" : ".max_images",
                    ": is for image models; a text model reads `data`");
  }
  if (!spec.has_data()) return context.dataset.held_out();
  return At(context.path + ".data",
            ReadEncodedTexts(spec.data(), context.dataset.vocabulary(), context.inputs));
}

// Takes each class's first image, then each one's second, and so on.
v1::EncodedImages TakeEvenly(const v1::EncodedImages& images, size_t count, int classes) {
  std::vector<int32_t> seen(classes);
  std::vector<int32_t> turns;
  for (const int32_t label : images.labels()) turns.push_back(seen[label]++);
  std::vector<int32_t> indexes(turns.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  std::ranges::stable_sort(indexes, {}, [&](int32_t index) { return turns[index]; });
  indexes.resize(std::min(count, indexes.size()));
  std::ranges::sort(indexes);
  return TakeImages(images, indexes);
}

absl::StatusOr<v1::EncodedImages> ChooseImages(const v1::Classification& spec,
                                               const TrainedContext& context) {
  if (spec.has_data()) {
    return BadInput(context.path, ".data: is for text models; an image model reads `images`");
  }
  const v1::Vocabulary& vocabulary = context.dataset.vocabulary();
  v1::EncodedImages given;
  if (spec.has_images()) {
    ERODE_ASSIGN_OR_RETURN(
        given, At(context.path + ".images",
                  ReadEncodedImages(spec.images(), vocabulary, context.network, context.inputs)));
  }
  return TakeEvenly(spec.has_images() ? given : context.dataset.images().test(),
                    spec.has_max_images() ? spec.max_images() : SIZE_MAX,
                    vocabulary.classes_size());
}

absl::StatusOr<v1::PreparedEvaluation> Prepare(const v1::Evaluation& evaluation,
                                               const TrainedContext& context) {
  const v1::Classification& spec = evaluation.classification();
  v1::PreparedClassification details;
  *details.mutable_classes() = context.dataset.vocabulary().classes();
  details.set_per_item(spec.per_item());
  if (context.dataset.has_images()) {
    ERODE_ASSIGN_OR_RETURN(*details.mutable_images(), ChooseImages(spec, context));
    if (!spec.per_item()) details.mutable_images()->clear_numbers();
    if (!spec.per_item()) details.mutable_images()->clear_files();
  } else {
    ERODE_ASSIGN_OR_RETURN(*details.mutable_texts(), ChooseTexts(spec, context));
    if (!spec.per_item()) details.mutable_texts()->clear_numbers();
  }
  if (spec.per_item() && LabelsOf(details).size() > kMaxItemRows) {
    return BadInput(context.path, ".per_item: would keep ", Count(LabelsOf(details).size(), "row"),
                    " of each run; the limit is ", Count(kMaxItemRows, "row"));
  }
  v1::PreparedEvaluation prepared;
  prepared.set_details(details.SerializeAsString());
  return prepared;
}

// Some texts or images, ready to be put to one subject after another.
class Examiner {
 public:
  explicit Examiner(const v1::PreparedClassification& details)
      : details_(details), batches_(TextBatch::Split(details.texts())) {}

  // Calls visit(item, prediction) for each item in order.
  template <typename Visit>
  absl::Status Ask(Subject& subject, Visit visit) const {
    const int classes = details_.classes_size();
    const int outputs = details_.has_images() ? classes : OutputsFor(classes);
    int32_t item = 0;
    Prediction prediction;
    const auto read = [&](const absl::StatusOr<std::vector<float>>& values) {
      if (!values.ok()) return values.status();
      for (std::span rest = *values; !rest.empty(); rest = rest.subspan(outputs)) {
        prediction.Read(rest.first(outputs));
        visit(item++, prediction);
      }
      return absl::OkStatus();
    };
    if (details_.has_images()) {
      return read(dynamic_cast<ImageSubject&>(subject).Classify(details_.images()));
    }
    auto& reader = dynamic_cast<TextCnnSubject&>(subject);
    for (auto batch = batches_.begin(); item < details_.texts().labels_size();) {
      if (subject.redraws()) {
        subject.Redraw(item);
        const TextBatch alone(details_.texts(), {&item, 1});
        ERODE_RETURN_IF_ERROR(read(reader.Classify(alone, /*recurs=*/false)));
      } else {
        ERODE_RETURN_IF_ERROR(read(reader.Classify(*batch++, /*recurs=*/true)));
      }
    }
    return absl::OkStatus();
  }

 private:
  const v1::PreparedClassification& details_;
  const std::vector<TextBatch> batches_;
};

absl::Status AddBaseline(v1::PreparedEvaluation& prepared, Subject& intact) {
  auto details = DetailsOf<v1::PreparedClassification>(prepared);
  ERODE_RETURN_IF_ERROR(
      Examiner(details).Ask(intact, [&](int /*item*/, const Prediction& prediction) {
        details.add_intact_choices(prediction.choice());
      }));
  prepared.set_details(details.SerializeAsString());
  return absl::OkStatus();
}

class ClassificationEvaluator : public EvaluatorOf<Subject> {
 public:
  ClassificationEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& /*options*/)
      : details_(DetailsOf<v1::PreparedClassification>(prepared)), examiner_(details_) {}

 private:
  struct Row {
    int item;
    int label;
    int choice;
    double loss;
  };

  absl::StatusOr<v1::Result> Measure(Subject& subject) const override {
    std::vector<Row> rows;
    ClassTally whole;
    std::vector<ClassTally> by_class(details_.classes_size());
    std::vector<double> entropies(details_.classes_size());
    double entropy = 0;
    double agreed = 0;
    double non_finite = 0;
    ERODE_RETURN_IF_ERROR(examiner_.Ask(subject, [&](int item, const Prediction& prediction) {
      const int label = LabelsOf(details_)[item];
      whole.Add(prediction, label);
      by_class[label].Add(prediction, label);
      entropy += prediction.Entropy();
      entropies[label] += prediction.Entropy();
      if (const int intact = details_.intact_choices(item); intact >= 0) {
        agreed += prediction.Credit(intact);
      }
      non_finite += prediction.finite() ? 0 : 1;
      if (!details_.per_item()) return;
      rows.push_back({item, label, prediction.choice(), prediction.Loss(label)});
    }));

    v1::Result result;
    if (details_.per_item()) *result.add_tables() = Tabulate(std::move(rows));
    constexpr auto kHigher = v1::Metric::DIRECTION_HIGHER_IS_BETTER;
    constexpr auto kLower = v1::Metric::DIRECTION_LOWER_IS_BETTER;
    const auto items = static_cast<double>(whole.count());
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
    AddMetric(result, "", "entropy", entropy / items);
    add("agreement", agreed / items, kHigher, chance);
    AddMetric(result, "", "non_finite", non_finite / items, kLower);
    AddMetric(result, "", details_.has_images() ? "images" : "texts", items);
    for (int label = 0; label < details_.classes_size(); ++label) {
      if (by_class[label].count() == 0) continue;
      AddMetric(result, details_.classes(label), "accuracy", by_class[label].accuracy(), kHigher);
      if (!details_.has_images()) continue;
      AddMetric(result, details_.classes(label), "entropy",
                entropies[label] / static_cast<double>(by_class[label].count()));
    }
    return result;
  }

  v1::Table Tabulate(std::vector<Row> rows) const {
    const v1::EncodedImages& images = details_.images();
    const Numbers& numbers = details_.has_images() ? images.numbers() : details_.texts().numbers();
    std::ranges::sort(rows, {}, [&](const Row& row) { return numbers[row.item]; });
    v1::Table table;
    table.set_name("items");
    v1::Table::Column& items = AddColumn(table, "item");
    v1::Table::Column& labels = AddColumn(table, "label");
    v1::Table::Column& predictions = AddColumn(table, "prediction");
    v1::Table::Column& losses = AddColumn(table, "loss");
    for (const Row& row : rows) {
      items.add_numbers(numbers[row.item]);
      labels.add_texts(details_.classes(row.label));
      predictions.add_texts(row.choice >= 0 ? details_.classes(row.choice) : "");
      losses.add_numbers(row.loss);
    }
    if (!images.files().empty()) {
      v1::Table::Column& files = AddColumn(table, "file");
      for (const Row& row : rows) files.add_texts(images.files(row.item));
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
