#include "worker/planning/estimates.h"

#include <algorithm>
#include <numeric>

#include "erode/v1/interview.pb.h"
#include "erode/v1/training.pb.h"
#include "worker/analysis/similarity.h"
#include "worker/models/dtype.h"
#include "worker/models/footprint.h"
#include "worker/pipelines/activations.h"
#include "worker/pipelines/engine.h"
#include "worker/pipelines/item_tree.h"
#include "worker/pipelines/pipeline.h"

namespace erode {
namespace {

// A worker with no model, and what its allocator keeps for reuse.
constexpr int64_t kProgramBytes = 256 << 20;
// On a GPU: the piece of a tensor that is being damaged, with its sums, and the allocator's slack.
constexpr int64_t kGpuSlackBytes = 256 << 20;
// Tokens take about this many times more in trees and batches than in a blob.
constexpr int64_t kUnpackingFactor = 16;

int64_t NewTokensOf(const v1::PreparedEvaluation& prepared, const TokenTree& tree) {
  const bool prompts = std::ranges::any_of(tree.batches, [](const TokenBatch& batch) {
    return !batch.targets.empty() && batch.targets.front().token < 0;
  });
  return prompts ? DetailsOf<v1::Examination>(prepared).interview().max_new_tokens() : 0;
}

int64_t HostBytes(size_t blob_bytes) {
  return kProgramBytes + (kUnpackingFactor * static_cast<int64_t>(blob_bytes));
}

int64_t Cached(int64_t bytes) { return std::min(bytes, EngineOptions().cache_bytes); }

}  // namespace

RunEstimate EstimateLanguageRun(const v1::Study& study, const DecoderConfig& config,
                                const Anatomy& anatomy, const std::set<int>& first_damaged_blocks,
                                bool on_cpu) {
  const Footprint footprint(config, anatomy, TraitsOf(study.dtype()).bytes, on_cpu);
  double operations = 0;
  int64_t working = 0;
  int64_t cached = 0;
  for (const v1::PreparedEvaluation& prepared : study.evaluations()) {
    if (prepared.kind() == kGeometry.kind) {
      const auto details = DetailsOf<v1::PreparedGeometry>(prepared);
      std::vector<int32_t> all(details.texts().ends_size());
      std::iota(all.begin(), all.end(), 0);
      const TokenTree tree = TreeOfTexts(details.texts(), all);
      const RunEstimate analysis = EstimateGeometry(details);
      // No row goes on to the head.
      const double head = 2.0 * static_cast<double>(tree.rows) * config.width * config.vocabulary;
      operations += footprint.Operations(tree, 0) - head + analysis.operations;
      working =
          std::max(working, footprint.WorkingBytes(tree, 0) + (on_cpu ? analysis.memory_bytes : 0));
      continue;
    }
    const ItemTree items(prepared, {.share_prefixes = study.share_prefixes()});
    const TokenTree& tree = items.whole();
    const int64_t new_tokens = NewTokensOf(prepared, tree);
    operations += footprint.Operations(tree, new_tokens);
    working = std::max(working, footprint.WorkingBytes(tree, new_tokens));
    for (const int block : first_damaged_blocks) {
      if (block > 0) cached += footprint.CacheBytes(tree, block, new_tokens > 0);
    }
  }
  const int64_t base = on_cpu ? HostBytes(study.ByteSizeLong()) : kGpuSlackBytes;
  return {base + footprint.weight_bytes() + working + Cached(cached), operations};
}

RunEstimate EstimateTextCnnRun(const v1::Study& study, const Anatomy& anatomy) {
  double operations = 0;
  int64_t working = 0;
  int64_t peaks = 0;
  for (const v1::PreparedEvaluation& prepared : study.evaluations()) {
    v1::EncodedTexts texts;
    if (prepared.kind() == kGeometry.kind) {
      const auto details = DetailsOf<v1::PreparedGeometry>(prepared);
      const RunEstimate analysis = EstimateGeometry(details);
      operations += analysis.operations;
      working = std::max(working, analysis.memory_bytes);
      texts = details.texts();
    } else {
      texts = DetailsOf<v1::PreparedClassification>(prepared).texts();
    }
    const std::set<int32_t> distinct(texts.words().begin(), texts.words().end());
    for (const TensorInfo& tensor : anatomy.tensors) {
      if (tensor.is_bias) continue;
      const auto weights = static_cast<double>(tensor.size());
      if (tensor.part == Part::kDense) operations += 2 * weights * texts.ends_size();
      if (tensor.part != Part::kConv) continue;
      // Products are taken for each distinct word, and windows then add them up.
      operations += (2 * weights * static_cast<double>(distinct.size())) +
                    (weights / static_cast<double>(tensor.shape[1]) * texts.words_size());
      peaks += tensor.shape[0] * texts.ends_size();
    }
  }
  // The blob, the message that is read from it, and the working copy.
  const int64_t weight_bytes = 3 * anatomy.CountWeights() * int64_t{sizeof(float)};
  return {HostBytes(study.ByteSizeLong()) + weight_bytes + working +
              Cached(peaks * int64_t{sizeof(float)}),
          operations};
}

RunEstimate EstimateGeometry(const v1::PreparedGeometry& details) {
  const v1::Geometry& settings = details.settings();
  const SurveyOptions options = SurveyOptionsOf(details);
  const auto examples = static_cast<double>(options.examples);
  const auto compared = static_cast<double>(std::min(options.examples, kComparedExamples));
  const double points = settings.points();
  double operations = 0;
  int64_t widest = 0;
  for (const auto& layer : details.layers()) {
    const int64_t features = std::min(layer.features(), options.max_features);
    widest = std::max(widest, features);
    // Each point's products with its class and the factors, and each direction's active set.
    const double per_example =
        (2 * points * static_cast<double>(features)) + (settings.samples() * points * points / 2);
    operations += ((settings.shuffled() ? 2 : 1) * examples * per_example) +
                  (compared * compared * static_cast<double>(features));
  }
  // The centres, and at most as many factors.
  const int64_t centers = widest * 2 * details.classes_size() * int64_t{sizeof(double)};
  return {SurveyBytes(SurveyedLayersOf(details), options) + centers, operations};
}

int64_t EstimateTrainingBytes(const Anatomy& anatomy, int64_t dataset_bytes) {
  // The weights and Adam's two moments: in use, as a message to save, and as its bytes.
  return HostBytes(dataset_bytes) + (9 * anatomy.CountWeights() * int64_t{sizeof(float)});
}

}  // namespace erode
