// A filter's gradient flows only through its strongest window in each text, so the backward pass is
// a few scaled rows for each peak and never a convolution.
#include "worker/training/text_cnn_learner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "worker/models/kernel.h"
#include "worker/models/text_cnn.h"
#include "worker/training/adam.h"
#include "worker/training/buckets.h"

namespace erode {
namespace {

struct ScaledRow {
  const float* row;
  float scale;
};

ERODE_VECTORIZED void SumRows(std::span<const ScaledRow> terms, int64_t size,
                              float* __restrict sum) {
  std::fill_n(sum, size, 0);
  for (; terms.size() >= 4; terms = terms.subspan(4)) {
    const auto [a, b, c, d] = std::tuple(terms[0], terms[1], terms[2], terms[3]);
    for (int64_t i = 0; i < size; ++i) {
      sum[i] +=
          (a.scale * a.row[i] + b.scale * b.row[i]) + (c.scale * c.row[i] + d.scale * d.row[i]);
    }
  }
  for (const ScaledRow term : terms) {
    for (int64_t i = 0; i < size; ++i) sum[i] += term.scale * term.row[i];
  }
}

ERODE_VECTORIZED void DropOut(std::span<float> values, StreamKey key, uint32_t layer, double rate) {
  const auto threshold = static_cast<uint32_t>(rate * 0x1p32);
  const auto scale = static_cast<float>(1 / (1 - rate));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] *= Threefry(key, {static_cast<uint32_t>(i), layer}).first < threshold ? 0 : scale;
  }
}

// Writes [rows, columns] as [columns, rows].
void Transpose(const float* from, int64_t rows, int64_t columns, float* __restrict to) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      to[(column * rows) + row] = from[(row * columns) + column];
  }
}

// Threads take turns, since early words are the common ones and cost more.
template <typename Body>
void ForEach(int64_t count, Body body) {
#pragma omp parallel for schedule(static, 8)
  for (int64_t index = 0; index < count; ++index) body(index);
}

class TextCnnLearner : public Learner {
 public:
  TextCnnLearner(const v1::Model& model, const v1::Dataset& dataset)
      : network_(model, dataset.vocabulary()),
        anatomy_(network_.Dissect()),
        adam_(anatomy_, model.train().learning_rate()),
        batch_size_(model.train().batch_size()),
        dropout_(model.train().dropout()),
        texts_(dataset.training()),
        held_out_(TextBatch::Split(dataset.held_out())),
        peaks_(network_.convolutions()),
        filters_(static_cast<size_t>(network_.filters) * network_.convolutions()) {
    for (int i = 0; Filter& filter : filters_) {
      filter.layer = i / network_.filters;
      filter.index = i++ % network_.filters;
      filter.width = network_.widths[filter.layer];
      filter.by_offset.resize(filter.width * network_.embedding_size);
    }
  }

  const Anatomy& anatomy() const override { return anatomy_; }
  int32_t examples() const override { return texts_.labels_size(); }
  int64_t BatchSize(int64_t left) const override { return std::min(batch_size_, left); }
  std::span<float> weights(int tensor) override { return adam_.weights(tensor); }
  void Save(v1::TrainingState& state) override { adam_.Save(state); }
  absl::Status Restore(const v1::TrainingState& state) override { return adam_.Restore(state); }

  void Rewrite(int tensor, bool exact, absl::FunctionRef<void()> write) override {
    if (exact && tensor == TextCnn::kEmbedding) adam_.Settle();
    write();
  }

  // Kim's bound for embeddings, and PyTorch's for the layers.
  void Initialize(int tensor, StreamKey key) override {
    const TensorInfo& weight =
        anatomy_.tensors[tensor - (anatomy_.tensors[tensor].is_bias ? 1 : 0)];
    const float bound = 1 / std::sqrt(static_cast<float>(weight.stride(0)));
    DrawUniform(weights(tensor), tensor == TextCnn::kEmbedding ? 0.25F : bound, key);
  }

  void Step(std::span<const int32_t> chosen, StreamKey key, ClassTally& tally) override {
    const TextBatch batch(texts_, chosen);
    ForEach(std::ssize(batch.words),
            [&](int64_t word) { adam_.CatchUp(TextCnn::kEmbedding, batch.words[word]); });
    Convolve(batch, /*with_starts=*/true);
    for (int layer = 0; layer < network_.convolutions(); ++layer) {
      DropOut(peaks_[layer].values, key, layer, dropout_);
    }
    const std::vector<float> slopes = Judge(batch, tally);

    adam_.Advance();
    ForEach(std::ssize(filters_), [&](int64_t filter) {
      FindHits(slopes, filters_[filter]);
      UpdateFilter(batch, filters_[filter]);
    });
    UpdateEmbedding(batch);
    UpdateDense(slopes);
  }

  ClassTally Test() override {
    adam_.Settle();
    ClassTally tally;
    for (const TextBatch& batch : held_out_) {
      Convolve(batch, /*with_starts=*/false);
      Judge(batch, tally);
    }
    return tally;
  }

 private:
  // A window that a gradient flows through.
  struct Hit {
    int32_t start;
    float slope;
  };

  struct Filter {
    int layer;
    int64_t index;
    int64_t width;
    std::vector<Hit> hits;
    // Its weights before this step's update, as [width, embedding_size].
    AlignedVector<float> by_offset;
  };

  // A hit as the embeddings in its window see it.
  struct Flow {
    const float* by_offset;
    int32_t width;
    float slope;
  };

  void Convolve(const TextBatch& batch, bool with_starts) {
    weights_.resize(anatomy_.tensors.size());
    for (int tensor = 0; const float*& values : weights_) values = adam_.weights(tensor++).data();
    std::vector<TextConvolution> convolutions;
    convolutions.reserve(peaks_.size());
    for (int layer = 0; Peaks& output : peaks_) {
      convolutions.push_back(network_.Convolution(weights_, layer++, output));
    }
    FindPeaks(convolutions, batch, with_starts);
  }

  // Classifies from the peaks, and gives the mean loss's slope at each output, as [texts, outputs].
  std::vector<float> Judge(const TextBatch& batch, ClassTally& tally) const {
    std::vector<const Peaks*> peaks(peaks_.size());
    std::ranges::transform(peaks_, peaks.begin(), [](const Peaks& each) { return &each; });
    std::vector<float> values = network_.Dense(weights_, peaks);
    Prediction prediction;
    for (int64_t text = 0; text < batch.size(); ++text) {
      const auto outputs = std::span(values).subspan(text * network_.outputs, network_.outputs);
      prediction.Read(outputs);
      tally.Add(prediction, batch.labels[text]);
      for (int label = outputs.size() == 1 ? 1 : 0; float& output : outputs) {
        const double wanted = label == batch.labels[text] ? 1 : 0;
        output = static_cast<float>((prediction.Probability(label++) - wanted) / batch.size());
      }
    }
    return values;
  }

  void FindHits(const std::vector<float>& slopes, Filter& filter) const {
    const int64_t outputs = network_.outputs;
    const int64_t texts = std::ssize(slopes) / outputs;
    const float* dense = weights_[network_.DenseWeight()] +
                         (int64_t{filter.layer} * network_.filters) + filter.index;
    const auto scale = static_cast<float>(1 / (1 - dropout_));
    const Peaks& peaks = peaks_[filter.layer];
    filter.hits.resize(texts);
    size_t hits = 0;
    for (int64_t text = 0; text < texts; ++text) {
      float slope = 0;
      for (int64_t output = 0; output < outputs; ++output) {
        slope += slopes[(text * outputs) + output] * dense[output * std::ssize(filters_)];
      }
      const int64_t at = peaks.Index(text, filter.index);
      filter.hits[hits] = {peaks.starts[at], slope * scale};
      hits += peaks.values[at] > 0 ? 1 : 0;
    }
    filter.hits.resize(hits);
  }

  void UpdateFilter(const TextBatch& batch, Filter& filter) {
    thread_local std::vector<ScaledRow> terms;
    thread_local AlignedVector<float> by_offset;
    thread_local AlignedVector<float> gradient;
    const int64_t depth = network_.embedding_size;
    by_offset.resize(filter.by_offset.size());
    gradient.resize(filter.by_offset.size());
    for (int64_t offset = 0; offset < filter.width; ++offset) {
      terms.clear();
      for (const Hit hit : filter.hits) {
        const int32_t token = batch.tokens[hit.start + offset];
        if (token == TextBatch::kPadding) continue;
        terms.push_back(
            {weights_[TextCnn::kEmbedding] + (batch.words[token - 1] * depth), hit.slope});
      }
      SumRows(terms, depth, &by_offset[offset * depth]);
    }
    Transpose(by_offset.data(), filter.width, depth, gradient.data());
    const int tensor = TextCnn::ConvolutionWeight(filter.layer);
    const int64_t first = filter.index * std::ssize(gradient);
    Transpose(weights_[tensor] + first, depth, filter.width, filter.by_offset.data());
    adam_.Update(tensor, first, gradient);

    float bias_gradient = 0;
    for (const Hit hit : filter.hits) bias_gradient += hit.slope;
    adam_.Update(tensor + 1, filter.index, {&bias_gradient, 1});
  }

  void UpdateEmbedding(const TextBatch& batch) {
    flows_.Fill(batch.tokens.size(), [&](auto add) {
      for (const Filter& filter : filters_) {
        for (const Hit hit : filter.hits) {
          add(hit.start, {filter.by_offset.data(), static_cast<int32_t>(filter.width), hit.slope});
        }
      }
    });
    places_.Fill(batch.words.size() + 1, [&](auto add) {
      for (int32_t place = 0; const int32_t token : batch.tokens) add(token, place++);
    });
    const int64_t depth = network_.embedding_size;
    const int widest = std::ranges::max(network_.widths);
    ForEach(std::ssize(batch.words), [&](int64_t word) {
      thread_local std::vector<ScaledRow> terms;
      thread_local AlignedVector<float> gradient;
      terms.clear();
      for (const int32_t place : places_[word + 1]) {
        for (int offset = 0; offset < widest; ++offset) {
          for (const Flow& flow : flows_[place - offset]) {
            if (offset < flow.width)
              terms.push_back({flow.by_offset + (offset * depth), flow.slope});
          }
        }
      }
      gradient.resize(depth);
      SumRows(terms, depth, gradient.data());
      adam_.Update(TextCnn::kEmbedding, batch.words[word] * std::ssize(gradient), gradient);
    });
  }

  void UpdateDense(const std::vector<float>& slopes) {
    const int64_t outputs = network_.outputs;
    std::vector<ScaledRow> terms(slopes.size() / outputs);
    std::array<float, kStripSize> gradient;
    for (int64_t output = 0, first = 0; output < outputs; ++output) {
      for (const Peaks& peaks : peaks_) {
        for (int filter = 0; filter < network_.filters; filter += kStripSize) {
          for (int64_t text = 0; text < std::ssize(terms); ++text) {
            terms[text] = {&peaks.values[peaks.Index(text, filter)],
                           slopes[(text * outputs) + output]};
          }
          SumRows(terms, kStripSize, gradient.data());
          const int size = std::min(kStripSize, network_.filters - filter);
          adam_.Update(network_.DenseWeight(), first, std::span(gradient).first(size));
          first += size;
        }
      }
      float bias_gradient = 0;
      for (const ScaledRow term : terms) bias_gradient += term.scale;
      adam_.Update(network_.DenseWeight() + 1, output, {&bias_gradient, 1});
    }
  }

  const TextCnn network_;
  const Anatomy anatomy_;
  Adam adam_;
  const int64_t batch_size_;
  const double dropout_;
  const v1::EncodedTexts& texts_;
  const std::vector<TextBatch> held_out_;
  // The rest are of the latest batch, and are members so that their memory is reused.
  std::vector<const float*> weights_;
  std::vector<Peaks> peaks_;
  std::vector<Filter> filters_;
  // By the start of the window.
  Buckets<Flow> flows_;
  // Where each token occurs.
  Buckets<int32_t> places_;
};

}  // namespace

void SetTextTrainingDefaults(v1::Training& training) {
  if (!training.has_holdout()) training.set_holdout(0.1);
  if (!training.has_epochs()) training.set_epochs(3);
  if (!training.has_batch_size()) training.set_batch_size(64);
  if (!training.has_learning_rate()) training.set_learning_rate(0.001);
  if (!training.has_dropout()) training.set_dropout(0.5);
}

absl::StatusOr<v1::StoredModel> TrainTextCnn(const v1::TrainPlan& plan, const v1::Dataset& dataset,
                                             v1::TrainingState state, const TrainingHost& host) {
  TextCnnLearner learner(plan.model(), dataset);
  return Train(plan, learner, {0, plan.model().train().epochs()}, state, host);
}

}  // namespace erode
