#include "worker/pipelines/activations.h"

#include <algorithm>
#include <map>
#include <numeric>

#include <absl/strings/match.h>

#include "common/status.h"
#include "worker/pipelines/image_subject.h"
#include "worker/pipelines/language_subject.h"
#include "worker/pipelines/text_cnn_subject.h"
#include "worker/pipelines/text_dataset.h"

namespace erode {
namespace {

constexpr int kTextsAtOnce = 4096;

void AddLayer(GeometryLayers& layers, std::string_view name, int64_t features) {
  v1::PreparedGeometry::Layer& layer = layers.emplace_back();
  layer.set_block(static_cast<int>(layers.size()) - 1);
  layer.set_name(name);
  layer.set_features(features);
}

// "h.0" of "h.0.attn", and "dense" of "dense.weight".
std::string_view Parent(std::string_view name) { return name.substr(0, name.rfind('.')); }

at::Tensor OnHost(const at::Tensor& values) { return values.to(at::kCPU, at::kFloat).contiguous(); }

absl::Status RecordImages(ImageSubject& subject, const v1::EncodedImages& images,
                          std::span<const int> blocks, TakePoint take) {
  std::map<int, int64_t> seen;
  const auto visit = [&](int block, const at::Tensor& values) {
    const at::Tensor batch = OnHost(values);
    const int64_t features = batch.numel() / batch.size(0);
    for (int64_t image = 0; image < batch.size(0); ++image) {
      take(block, seen[block]++, batch.const_data_ptr<float>() + (image * features));
    }
  };
  return subject.Record(images, {{blocks.begin(), blocks.end()}, visit});
}

// Calls `visit` with runs of up to `size` texts, or with each text after its own noise is drawn.
absl::Status ForEachRun(Subject& subject, const v1::EncodedTexts& texts, int size,
                        absl::FunctionRef<absl::Status(std::span<const int32_t>)> visit) {
  if (subject.redraws()) size = 1;
  for (int first = 0; first < texts.ends_size(); first += size) {
    if (subject.redraws()) subject.Redraw(first);
    std::vector<int32_t> run(std::min(size, texts.ends_size() - first));
    std::iota(run.begin(), run.end(), first);
    ERODE_RETURN_IF_ERROR(visit(run));
  }
  return absl::OkStatus();
}

absl::Status RecordTextCnn(TextCnnSubject& subject, const v1::EncodedTexts& texts,
                           std::span<const int> blocks, TakePoint take) {
  return ForEachRun(subject, texts, kTextsAtOnce, [&](std::span<const int32_t> run) {
    return subject.Record(TextBatch(texts, run), [&](int block, int text, const float* features) {
      if (std::ranges::binary_search(blocks, block)) take(block, run[text], features);
    });
  });
}

// Makes one point of each text's rows in one block. A text may go on from one batch to the next.
class TokenPooler {
 public:
  explicit TokenPooler(const v1::PreparedGeometry& details) : details_(details) {}

  void Add(int block, const TokenBatch& batch, const at::Tensor& hidden, TakePoint take) {
    const bool last_only = details_.settings().pooling() == v1::Geometry::POOLING_LAST;
    sums_.resize(hidden.size(1));
    const auto* row = hidden.const_data_ptr<float>();
    for (const int32_t position : batch.positions) {
      const int64_t length = std::ssize(WordsOf(details_.texts(), text_));
      const int64_t first = last_only ? length - 1 : details_.start_tokens();
      if (position >= first) {
        for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += row[i];
      }
      row += sums_.size();
      if (position + 1 < length) continue;
      std::vector<float> point(sums_.size());
      for (size_t i = 0; i < point.size(); ++i) {
        point[i] = static_cast<float>(std::exchange(sums_[i], 0) / (length - first));
      }
      take(block, text_++, point.data());
    }
  }

 private:
  const v1::PreparedGeometry& details_;
  int64_t text_ = 0;
  std::vector<double> sums_;
};

absl::Status RecordDecoder(LanguageSubject& subject, const v1::PreparedGeometry& details,
                           std::span<const int> blocks, TakePoint take) {
  std::map<int, TokenPooler> poolers;
  for (const int block : blocks) poolers.emplace(block, details);
  const auto tap = [&](int block, const TokenBatch& batch, const at::Tensor& hidden) {
    if (poolers.contains(block)) poolers.at(block).Add(block, batch, OnHost(hidden), take);
    return block < blocks.back();
  };
  return ForEachRun(subject, details.texts(), kTextsAtOnce, [&](std::span<const int32_t> run) {
    return subject.Record(TreeOfTexts(details.texts(), run), tap);
  });
}

}  // namespace

GeometryLayers ListLayers(const Anatomy& anatomy, const DecoderConfig& config) {
  GeometryLayers layers;
  for (int block = 0; block < anatomy.blocks; ++block) {
    std::string_view shared = std::ranges::find(anatomy.tensors, block, &TensorInfo::block)->name;
    for (const TensorInfo& tensor : anatomy.tensors) {
      if (tensor.block == block) shared = absl::FindLongestCommonPrefix(shared, tensor.name);
    }
    AddLayer(layers, Parent(shared), config.width);
  }
  return layers;
}

absl::StatusOr<GeometryLayers> ListLayers(const Anatomy& anatomy, const v1::ImageNetwork& network) {
  GeometryLayers layers;
  if (network.layers().empty()) {
    for (const TensorInfo& tensor : anatomy.tensors) {
      if (tensor.block == std::ssize(layers))
        AddLayer(layers, Parent(tensor.name), tensor.shape[0]);
    }
    return layers;
  }
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(network));
  for (const ImageGraph::Layer& layer : graph.layers()) {
    AddLayer(layers, layer.config.name(), layer.features());
  }
  return layers;
}

std::vector<SurveyedLayer> SurveyedLayersOf(const v1::PreparedGeometry& details) {
  std::vector<SurveyedLayer> layers;
  for (const auto& layer : details.layers()) layers.push_back({layer.block(), layer.features()});
  return layers;
}

SurveyOptions SurveyOptionsOf(const v1::PreparedGeometry& details) {
  const v1::Geometry& settings = details.settings();
  return {.examples = int64_t{settings.points()} * details.classes_size(),
          .max_features = settings.max_features(),
          .seed = settings.seed()};
}

TokenTree TreeOfTexts(const v1::EncodedTexts& texts, std::span<const int32_t> indexes) {
  std::vector<v1::TokenSequence> prompts(indexes.size());
  std::vector<const v1::TokenSequence*> sequences;
  for (const int32_t text : indexes) {
    const std::span<const int32_t> tokens = WordsOf(texts, text);
    v1::TokenSequence& prompt = prompts[sequences.size()];
    prompt.mutable_tokens()->Assign(tokens.begin(), tokens.end());
    prompt.set_scored_from(tokens.size());
    sequences.push_back(&prompt);
  }
  TokenTree tree = BuildTokenTree(sequences, {.share_prefixes = false});
  for (TokenBatch& batch : tree.batches) {
    batch.targets.clear();
    batch.read_rows.resize(batch.rows());
    std::iota(batch.read_rows.begin(), batch.read_rows.end(), 0);
  }
  return tree;
}

absl::Status RecordActivations(Subject& subject, const v1::PreparedGeometry& details,
                               std::span<const int> blocks, TakePoint take) {
  if (auto* images = dynamic_cast<ImageSubject*>(&subject)) {
    return RecordImages(*images, details.images(), blocks, take);
  }
  if (auto* text_cnn = dynamic_cast<TextCnnSubject*>(&subject)) {
    return RecordTextCnn(*text_cnn, details.texts(), blocks, take);
  }
  return RecordDecoder(dynamic_cast<LanguageSubject&>(subject), details, blocks, take);
}

}  // namespace erode
