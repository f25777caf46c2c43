#include "worker/pipelines/text_cnn_subject.h"

#include <ATen/core/Tensor.h>

#include "common/status.h"

namespace erode {

TextCnnSubject::TextCnnSubject(const TrainedModel& model, const EngineOptions& options,
                               EngineProgress& progress)
    : Subject(model, v1::DTYPE_FP32, {.device = "cpu"}, progress),
      network_(model.stored().model(), model.stored().vocabulary()),
      budget_bytes_(options.cache_bytes),
      fresh_(network_.convolutions()) {}

absl::StatusOr<std::vector<float>> TextCnnSubject::Classify(const TextBatch& batch, bool recurs) {
  if (progress().abandon) return absl::CancelledError("the run was abandoned");
  std::vector<const float*> values;
  for (const at::Tensor& weight : weights()) values.push_back(weight.const_data_ptr<float>());

  const int64_t bytes = int64_t{sizeof(float)} * Peaks::Size(batch.size(), network_.filters);
  std::vector<const Peaks*> peaks;
  std::vector<TextConvolution> missing;
  for (int layer = 0; layer < network_.convolutions(); ++layer) {
    const int weight = TextCnn::ConvolutionWeight(layer);
    const bool reusable =
        recurs && pristine()[TextCnn::kEmbedding] && pristine()[weight] && pristine()[weight + 1];
    const std::pair key(batch.id, layer);
    if (reusable && intact_.contains(key)) {
      peaks.push_back(&intact_[key]);
      continue;
    }
    const bool keep = reusable && progress().cache_bytes + bytes <= budget_bytes_;
    if (keep) progress().cache_bytes += bytes;
    Peaks& output = keep ? intact_[key] : fresh_[layer];
    missing.push_back(network_.Convolution(values, layer, output));
    peaks.push_back(&output);
  }
  FindPeaks(missing, batch, /*with_starts=*/false);
  progress().tokens += std::ssize(batch.tokens) - (TextBatch::kGap * (batch.size() + 1L));
  return network_.Dense(values, peaks);
}

absl::Status TextCnnSubject::Record(
    const TextBatch& batch,
    absl::FunctionRef<void(int block, int text, const float* features)> visit) {
  // A batch that does not recur leaves all its peaks in `fresh_`.
  ERODE_ASSIGN_OR_RETURN(const std::vector<float> outputs, Classify(batch, /*recurs=*/false));
  std::vector<float> features(network_.filters);
  for (int text = 0; text < batch.size(); ++text) {
    for (int block = 0; block < network_.convolutions(); ++block) {
      for (int filter = 0; filter < network_.filters; ++filter) {
        features[filter] = fresh_[block].values[fresh_[block].Index(text, filter)];
      }
      visit(block, text, features.data());
    }
    visit(network_.convolutions(), text, &outputs[int64_t{text} * network_.outputs]);
  }
  return absl::OkStatus();
}

void TextCnnSubject::ForgetActivations() {
  intact_.clear();
  progress().cache_bytes = 0;
}

}  // namespace erode
