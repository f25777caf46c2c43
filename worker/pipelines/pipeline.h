// What an evaluation provides. To add one: a message in spec.proto, a file that defines a Pipeline,
// and a line in pipeline.cc.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/plan.pb.h"
#include "erode/v1/results.pb.h"
#include "worker/models/decoder_config.h"
#include "worker/models/token_tree.h"
#include "worker/pipelines/inputs.h"
#include "worker/pipelines/subject.h"
#include "worker/tokenizer/tokenizer.h"

namespace erode {
namespace v1 {
class Dataset;
class ImageNetwork;
}  // namespace v1

struct PrepareContext {
  // The ids of `text`, after the tokenizer's start tokens.
  absl::StatusOr<std::vector<int32_t>> Encode(std::string_view text) const;
  // Refuses ids that the model does not have.
  absl::Status CheckTokens(absl::Span<const int32_t> ids) const;

  // The path of the evaluation's own message, such as "evaluate[0].battery", for errors.
  std::string path;
  InputReader& inputs;
  const Tokenizer& tokenizer;
  const DecoderConfig& config;
  // The model's, for its chat template and end tokens.
  std::filesystem::path folder;
  const Anatomy& anatomy;
};

// The same, for a model that a worker is to train.
struct TrainedContext {
  std::string path;
  InputReader& inputs;
  const v1::Dataset& dataset;
  // As they will be after any pruning. A text model's network is empty.
  const Anatomy& anatomy;
  const v1::ImageNetwork& network;
};

// Measures one subject after another on the same inputs.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  virtual absl::StatusOr<v1::Result> Evaluate(Subject& subject) const = 0;
};

// An evaluator for the subjects of one architecture, which planning has checked.
template <typename Kind>
class EvaluatorOf : public Evaluator {
 public:
  absl::StatusOr<v1::Result> Evaluate(Subject& subject) const final {
    return Measure(dynamic_cast<Kind&>(subject));
  }

 private:
  virtual absl::StatusOr<v1::Result> Measure(Kind& subject) const = 0;
};

struct Pipeline {
  // The name of its field in v1::Evaluation.
  std::string_view kind;
  // Runs once for a model, at planning. Its output is all that the results depend on.
  absl::StatusOr<v1::PreparedEvaluation> (*prepare)(const v1::Evaluation&, const PrepareContext&);
  // Runs once in each worker. The prepared evaluation outlives the evaluator.
  std::unique_ptr<Evaluator> (*load)(const v1::PreparedEvaluation&, const TreeOptions&);
  // An evaluation of trained models has these two, and `prepare` only if it suits language models
  // too. The first runs before any training; the second then adds what it needs to know of each
  // intact model.
  absl::StatusOr<v1::PreparedEvaluation> (*prepare_trained)(const v1::Evaluation&,
                                                            const TrainedContext&) = nullptr;
  absl::Status (*add_baseline)(v1::PreparedEvaluation&, Subject& intact) = nullptr;
  // Whether a prepared evaluation, which may be forged, is safe to run on this model. A trained
  // model's has its baseline only once `add_baseline` has run.
  bool (*fits)(const v1::PreparedEvaluation&, const Model&, bool has_baseline) = nullptr;
};

// A Pipeline's `load`, for an evaluator that is constructed from its arguments.
template <typename Concrete>
std::unique_ptr<Evaluator> Load(const v1::PreparedEvaluation& prepared,
                                const TreeOptions& options) {
  return std::make_unique<Concrete>(prepared, options);
}

// The message that `prepare` put in `details`.
template <typename Details>
Details DetailsOf(const v1::PreparedEvaluation& prepared) {
  Details details;
  // A study is checked against its digest, so this holds the bytes that planning wrote.
  std::ignore = details.ParseFromString(prepared.details());
  return details;
}

extern const Pipeline kBattery;
extern const Pipeline kClassification;
extern const Pipeline kGeneration;
extern const Pipeline kGeometry;
extern const Pipeline kPerplexity;

absl::StatusOr<const Pipeline*> FindPipeline(std::string_view kind);

v1::Metric& AddMetric(v1::Result& result, std::string_view scope, std::string_view name,
                      double value,
                      v1::Metric::Direction direction = v1::Metric::DIRECTION_UNSPECIFIED);

v1::Table::Column& AddColumn(v1::Table& table, std::string_view name);

}  // namespace erode
