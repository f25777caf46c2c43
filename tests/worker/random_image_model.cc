#include "tests/worker/random_image_model.h"

#include <cmath>
#include <random>

#include <ATen/ops/empty.h>
#include <google/protobuf/text_format.h>

#include "worker/models/threefry.h"

namespace erode {
namespace {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  int Below(size_t count) { return static_cast<int>(engine_() % count); }
  int OneOf(std::initializer_list<int> values) { return values.begin()[Below(values.size())]; }

 private:
  std::mt19937 engine_;
};

v1::ImageNetwork EmptyNetwork() {
  v1::ImageNetwork network;
  network.mutable_mean()->Resize(3, 0.5);
  network.mutable_deviation()->Resize(3, 0.25);
  return network;
}

v1::ImageLayer RandomLayer(const v1::ImageNetwork& network, bool dense, Dice& dice) {
  const int index = network.layers_size();
  v1::ImageLayer layer;
  layer.set_name("layer" + std::to_string(index));
  if (dice.Below(3) > 0) layer.set_norm("norm" + std::to_string(index));
  layer.set_input(std::max(-1, index - dice.OneOf({1, 1, 1, 1, 1, 2})));
  layer.set_channels(dice.OneOf({2, 5, 7, 16, 19, 33, 70, 110}));
  if (index > 0 && dice.Below(2) == 0) {
    layer.set_shortcut(dice.Below(index));
    layer.set_channels(network.layers(layer.shortcut()).channels());
  }
  layer.set_dense(dense);
  layer.set_kernel(dense ? dice.OneOf({1, 1, 2, 3}) : dice.OneOf({3, 3, 3, 3, 1, 2, 5, 7}));
  layer.set_stride(dense ? 1 : dice.OneOf({1, 1, 1, 1, 2, 3}));
  if (!dense)
    layer.set_padding(dice.Below(5) > 0 ? layer.kernel() / 2 : dice.Below(layer.kernel()));
  layer.set_bias(dice.Below(2) == 0);
  layer.set_relu(dice.Below(4) > 0);
  layer.set_pooling(static_cast<v1::ImageLayer::Pooling>(dice.OneOf({0, 0, 0, 1, 2})));
  return layer;
}

// Evenly spread over `mean` plus or minus `reach`.
at::Tensor RandomTensor(at::IntArrayRef shape, StreamKey key, float mean, float reach) {
  at::Tensor tensor = at::empty(shape, at::kFloat);
  std::span values(tensor.data_ptr<float>(), tensor.numel());
  for (uint32_t i = 0; i < values.size(); ++i) {
    values[i] = mean + (reach * static_cast<int32_t>(Threefry(key, {i, 0}).first) * 0x1p-31F);
  }
  return tensor;
}

}  // namespace

ImageGraph ImageGraphOf(std::string_view text) {
  v1::ImageNetwork network = EmptyNetwork();
  TORCH_CHECK(google::protobuf::TextFormat::MergeFromString(text, &network));
  return ImageGraph::Build(network).value();
}

ImageGraph RandomImageGraph(uint32_t seed) {
  Dice dice(seed);
  v1::ImageNetwork network = EmptyNetwork();
  network.set_size(dice.OneOf({4, 5, 8, 9, 11, 14, 19}));
  // A graph must end in a dense layer, so one is added to see whether those before it fit.
  const auto ended = [&] {
    v1::ImageNetwork whole = network;
    v1::ImageLayer& last = *whole.add_layers();
    last.set_name("last");
    last.set_input(network.layers_size() - 1);
    last.set_channels(6);
    last.set_dense(true);
    last.set_kernel(1 + (seed % 2));
    last.set_stride(1);
    last.set_bias(true);
    return ImageGraph::Build(whole);
  };
  for (const int count = 2 + dice.Below(4); network.layers_size() < count;) {
    network.mutable_layers()->Add(RandomLayer(network, dice.Below(10) == 0, dice));
    if (!ended().ok()) network.mutable_layers()->RemoveLast();
  }
  return ended().value();
}

std::vector<at::Tensor> RandomWeights(const ImageGraph& graph) {
  std::vector<at::Tensor> weights;
  for (const TensorInfo& tensor : graph.anatomy().tensors) {
    const StreamKey key{static_cast<uint32_t>(weights.size()), 0};
    if (tensor.shape.size() > 1) {
      const float reach = std::sqrt(6.0F * tensor.shape.front() / tensor.size());
      weights.push_back(RandomTensor(tensor.shape, key, 0, reach));
    } else {
      const bool centred = tensor.is_bias || tensor.name.ends_with("mean");
      weights.push_back(RandomTensor(tensor.shape, key, centred ? 0 : 1, 0.3));
    }
  }
  return weights;
}

std::unique_ptr<TrainedModel> RandomImageModel(const ImageGraph& graph) {
  v1::StoredModel stored;
  *stored.mutable_network() = graph.network();
  for (const at::Tensor& weight : RandomWeights(graph)) {
    stored.add_tensors(weight.data_ptr(), weight.nbytes());
  }
  return TrainedModel::Open(std::move(stored), graph.anatomy()).value();
}

LabelledBatch RandomBatch(const ImageGraph& graph, int count, uint32_t seed) {
  const int size = graph.network().size();
  LabelledBatch batch{RandomTensor({count, size, size, 3}, {seed, 1}, 0, 2)};
  for (Dice dice(seed); std::ssize(batch.labels) < count;) {
    batch.labels.push_back(dice.Below(graph.classes()));
  }
  return batch;
}

v1::EncodedImages RandomImages(const ImageGraph& graph, int count) {
  Dice dice(0);
  v1::EncodedImages images;
  images.set_size(graph.network().size());
  images.mutable_pixels()->resize(int64_t{count} * images.size() * images.size() * 3);
  for (char& value : *images.mutable_pixels()) value = static_cast<char>(dice.Below(256));
  for (int number = 1; number <= count; ++number) {
    images.add_labels(dice.Below(graph.classes()));
    images.add_numbers(number);
  }
  return images;
}

std::vector<at::Tensor> CopiesOf(const std::vector<at::Tensor>& tensors,
                                 const at::TensorOptions& options) {
  std::vector<at::Tensor> copies;
  copies.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) {
    copies.push_back(tensor.to(options, /*non_blocking=*/false, /*copy=*/true));
  }
  return copies;
}

}  // namespace erode
