#include "worker/training/image_learner.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>

#include "worker/models/image/batch.h"
#include "worker/training/image_sgd.h"

namespace erode {
namespace {

// The share of the steps in which the learning rate rises.
constexpr double kWarmUp = 0.15;
// Of a norm whose output is added to a shortcut, so that a deep ResNet starts out tame.
constexpr float kBranchScale = 0.25F;
// What a step leaves of a running statistic, and the steps after which its start is forgotten.
constexpr double kStatisticsDecay = 0.9;
constexpr int64_t kStatisticsMemory = 100;
constexpr int64_t kTestPixelsAtOnce = 1 << 17;

std::string BytesOf(const at::Tensor& tensor) {
  const at::Tensor values = tensor.cpu();
  return {static_cast<const char*>(values.const_data_ptr()), values.nbytes()};
}

bool ReadInto(const std::string& bytes, const at::Tensor& tensor) {
  if (bytes.size() != tensor.nbytes()) return false;
  tensor.copy_(at::from_blob(const_cast<char*>(bytes.data()), tensor.sizes(), at::kFloat));
  return true;
}

void Judge(const at::Tensor& logits, std::span<const int32_t> labels, ClassTally& tally) {
  const auto classes = static_cast<size_t>(logits.size(1));
  Prediction prediction;
  for (const auto* row = logits.const_data_ptr<float>(); const int32_t label : labels) {
    prediction.Read({row, classes});
    tally.Add(prediction, label);
    row += classes;
  }
}

std::vector<at::Tensor> Zeros(const Anatomy& anatomy) {
  std::vector<at::Tensor> tensors(anatomy.tensors.size());
  std::ranges::transform(anatomy.tensors, tensors.begin(), [](const TensorInfo& tensor) {
    return at::zeros(tensor.shape, at::kFloat);
  });
  return tensors;
}

std::vector<at::Tensor> MovedTo(c10::Device device, std::vector<at::Tensor> tensors) {
  for (at::Tensor& tensor : tensors) tensor = tensor.to(device);
  return tensors;
}

class ImageLearner : public Learner {
 public:
  ImageLearner(const ImageGraph& graph, const v1::Training& settings, const v1::ImageSets& images,
               EpochRange epochs, std::vector<std::string> start, c10::Device device)
      : graph_(graph),
        settings_(settings),
        images_(images),
        epochs_(epochs),
        start_(std::move(start)),
        host_(Zeros(graph.anatomy())),
        weights_(MovedTo(device, host_)),
        sgd_(graph, weights_, {settings.momentum(), settings.weight_decay(), Statistics::kBatch}) {
    for (const ImageGraph::Layer& layer : graph.layers()) {
      if (layer.scale == ImageGraph::kNone) continue;
      statistics_.push_back(weights_[layer.running_mean]);
      statistics_.push_back(weights_[layer.running_variance]);
    }
  }

  const Anatomy& anatomy() const override { return graph_.anatomy(); }
  int32_t examples() const override { return images_.training().labels_size(); }

  // Batches are of even sizes, since a small last one would upset batch norm.
  int64_t BatchSize(int64_t left) const override {
    const int64_t steps = StepsFor(left);
    return (left + steps - 1) / steps;
  }

  std::span<float> weights(int tensor) override {
    return {host_[tensor].data_ptr<float>(), static_cast<size_t>(host_[tensor].numel())};
  }

  void Rewrite(int tensor, bool /*exact*/, absl::FunctionRef<void()> write) override {
    const bool apart = !weights_[tensor].is_cpu();
    if (apart) host_[tensor].copy_(weights_[tensor]);
    write();
    if (apart) weights_[tensor].copy_(host_[tensor]);
  }

  void Initialize(int tensor, StreamKey key) override {
    if (tensor < std::ssize(start_)) {
      ReadInto(std::exchange(start_[tensor], {}), weights_[tensor]);
      return;
    }
    const TensorInfo& info = anatomy().tensors[tensor];
    const ImageGraph::Layer& layer = graph_.layers()[info.block];
    if (tensor == layer.running_variance) weights_[tensor].fill_(1);
    if (tensor == layer.scale)
      weights_[tensor].fill_(layer.config.has_shortcut() ? kBranchScale : 1);
    if (tensor != layer.weight) return;
    // He's bound for a hidden layer, and PyTorch's for the last.
    const float gain = info.block + 1 < anatomy().blocks ? 6 : 1;
    Rewrite(tensor, /*exact=*/true, [&] {
      DrawUniform(weights(tensor), std::sqrt(gain / static_cast<float>(info.stride(0))), key);
    });
  }

  void Step(std::span<const int32_t> batch, StreamKey key, ClassTally& tally) override {
    std::vector<int32_t> labels;
    for (const int32_t image : batch) labels.push_back(images_.training().labels(image));
    const at::Tensor pixels =
        MakeImageBatch(graph_.network(), images_.training(), batch,
                       settings_.augment() ? std::optional(key) : std::nullopt);
    std::vector<at::Tensor> before;
    if (steps_ < kStatisticsMemory) {
      for (const at::Tensor& statistic : statistics_) before.push_back(statistic.clone());
    }
    Judge(sgd_.Step(pixels, labels, LearningRate()), labels, tally);
    ++steps_;
    // As Adam corrects its moments, so that after a short training too the running statistics are
    // an average of the batches', with no part of their first values.
    const double stride = 1 / (1 - std::pow(kStatisticsDecay, steps_));
    for (size_t i = 0; i < before.size(); ++i) {
      statistics_[i].sub_(before[i]).mul_(stride).add_(before[i]);
      // Rounding could take a variance below 0.
      if (i % 2 == 1) statistics_[i].clamp_min_(0);
    }
  }

  ClassTally Test() override {
    const v1::EncodedImages& test = images_.test();
    const int64_t size = graph_.network().size();
    const int64_t most = std::max<int64_t>(kTestPixelsAtOnce / (size * size), 1);
    sgd_.runner().WeightsChanged();
    ClassTally tally;
    std::vector<int32_t> batch;
    for (int32_t first = 0; first < test.labels_size(); first += std::ssize(batch)) {
      batch.resize(std::min<int64_t>(most, test.labels_size() - first));
      std::iota(batch.begin(), batch.end(), first);
      Judge(sgd_.runner().Infer(MakeImageBatch(graph_.network(), test, batch)),
            {test.labels().data() + first, batch.size()}, tally);
    }
    return tally;
  }

  void Save(v1::TrainingState& state) override {
    state.clear_parameters();
    for (size_t tensor = 0; tensor < weights_.size(); ++tensor) {
      v1::TrainingState::Parameter& saved = *state.add_parameters();
      saved.set_weights(BytesOf(weights_[tensor]));
      if (HasVelocity(tensor)) saved.set_mean(BytesOf(sgd_.velocities()[tensor]));
    }
  }

  absl::Status Restore(const v1::TrainingState& state) override {
    start_.clear();
    steps_ = (int64_t{state.epochs()} - epochs_.first) * StepsFor(examples());
    bool fits = state.parameters_size() == std::ssize(weights_);
    for (int tensor = 0; fits && tensor < state.parameters_size(); ++tensor) {
      const v1::TrainingState::Parameter& saved = state.parameters(tensor);
      fits = ReadInto(saved.weights(), weights_[tensor]) &&
             (!HasVelocity(tensor) || ReadInto(saved.mean(), sgd_.velocities()[tensor]));
    }
    return fits ? absl::OkStatus() : absl::DataLossError("a saved training does not fit its model");
  }

 private:
  bool HasVelocity(size_t tensor) const {
    return !sgd_.velocities().empty() && anatomy().tensors[tensor].part != Part::kBuffer;
  }

  // Batch norm needs two images in each.
  int64_t StepsFor(int64_t examples) const {
    const int64_t steps = (examples + settings_.batch_size() - 1) / settings_.batch_size();
    return std::max<int64_t>(statistics_.empty() ? steps : std::min(steps, examples / 2), 1);
  }

  // A line up to the peak, and then half a cosine down to 0, as it is halfway through this step.
  double LearningRate() const {
    const int64_t all = (int64_t{epochs_.end} - epochs_.first) * StepsFor(examples());
    const double done = (static_cast<double>(steps_) + 0.5) / static_cast<double>(all);
    const double fall = (done - kWarmUp) / (1 - kWarmUp);
    return settings_.learning_rate() *
           (fall < 0 ? done / kWarmUp : (1 + std::cos(std::numbers::pi * fall)) / 2);
  }

  const ImageGraph& graph_;
  const v1::Training& settings_;
  const v1::ImageSets& images_;
  const EpochRange epochs_;
  std::vector<std::string> start_;
  // On the CPU these two share their memory.
  const std::vector<at::Tensor> host_;
  const std::vector<at::Tensor> weights_;
  // Each norm's running mean, and then its running variance.
  std::vector<at::Tensor> statistics_;
  ImageSgd sgd_;
  // Since the first of `epochs_`.
  int64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<Learner> MakeImageLearner(const ImageGraph& graph, const v1::Training& settings,
                                          const v1::ImageSets& images, EpochRange epochs,
                                          std::vector<std::string> start, c10::Device device) {
  return std::make_unique<ImageLearner>(graph, settings, images, epochs, std::move(start), device);
}

}  // namespace erode
