#include "worker/models/image/families.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

namespace erode {
namespace {

constexpr int kFirstChannels = 64;
constexpr int kLargestSmallImage = 64;

v1::ImageNetwork ForImageNet() {
  v1::ImageNetwork network;
  network.set_size(224);
  for (const float mean : {0.485F, 0.456F, 0.406F}) network.add_mean(mean);
  for (const float deviation : {0.229F, 0.224F, 0.225F}) network.add_deviation(deviation);
  return network;
}

struct Convolution {
  std::string name;
  std::string norm;
  int channels;
  int kernel;
  int stride = 1;
};

// It reads the last layer, and has a ReLU.
v1::ImageLayer& Add(v1::ImageNetwork& network, const Convolution& convolution) {
  const int input = network.layers_size() - 1;
  v1::ImageLayer& layer = *network.add_layers();
  layer.set_name(convolution.name);
  layer.set_norm(convolution.norm);
  layer.set_input(input);
  layer.set_channels(convolution.channels);
  layer.set_kernel(convolution.kernel);
  layer.set_stride(convolution.stride);
  layer.set_padding(convolution.kernel / 2);
  layer.set_relu(true);
  return layer;
}

void AddBlock(v1::ImageNetwork& network, const std::string& prefix, int width, int stride,
              bool bottleneck) {
  const auto numbered = [&](int number, int channels, int kernel, int step) {
    return Convolution{absl::StrCat(prefix, "conv", number), absl::StrCat(prefix, "bn", number),
                       channels, kernel, step};
  };
  const int input = network.layers_size() - 1;
  const int channels = bottleneck ? 4 * width : width;
  if (bottleneck) Add(network, numbered(1, width, 1, 1));
  Add(network, numbered(bottleneck ? 2 : 1, width, 3, stride));
  const int inner = network.layers_size() - 1;
  int shortcut = input;
  if (stride > 1 || network.layers(input).channels() != channels) {
    shortcut = network.layers_size();
    v1::ImageLayer& projection =
        Add(network, {prefix + "downsample.0", prefix + "downsample.1", channels, 1, stride});
    projection.set_input(input);
    projection.set_relu(false);
  }
  v1::ImageLayer& last =
      Add(network, bottleneck ? numbered(3, channels, 1, 1) : numbered(2, channels, 3, 1));
  last.set_input(inner);
  last.set_shortcut(shortcut);
}

}  // namespace

v1::ImageNetwork VggBody(const VggStages& stages, bool batch_norm) {
  v1::ImageNetwork network = ForImageNet();
  // Each ReLU and pooling has a number too.
  int module = 0;
  for (int stage = 0; stage < std::ssize(stages); ++stage, ++module) {
    for (int i = 0; i < stages[stage]; ++i, module += batch_norm ? 3 : 2) {
      Add(network, {absl::StrCat("features.", module),
                    batch_norm ? absl::StrCat("features.", module + 1) : "",
                    kFirstChannels << std::min(stage, 3), 3})
          .set_bias(true);
    }
    network.mutable_layers()->rbegin()->set_pooling(v1::ImageLayer::POOLING_MAX_2);
  }
  return network;
}

v1::ImageNetwork ResNetBody(const ResNetStages& stages, bool bottleneck, bool small_images) {
  v1::ImageNetwork network = ForImageNet();
  if (small_images) {
    Add(network, {"conv1", "bn1", kFirstChannels, 3});
  } else {
    Add(network, {"conv1", "bn1", kFirstChannels, 7, 2}).set_pooling(v1::ImageLayer::POOLING_MAX_3);
  }
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    for (int block = 0; block < stages[stage]; ++block) {
      AddBlock(network, absl::StrCat("layer", stage + 1, ".", block, "."), kFirstChannels << stage,
               stage > 0 && block == 0 ? 2 : 1, bottleneck);
    }
  }
  return network;
}

v1::ImageLayer& AddDense(v1::ImageNetwork& network, std::string name, int channels) {
  v1::ImageLayer& layer = Add(network, {std::move(name), "", channels, 1});
  layer.set_dense(true);
  layer.set_bias(true);
  layer.set_relu(false);
  return layer;
}

v1::ImageNetwork NewImageNetwork(const v1::Model& model, int size, int classes) {
  // Of ResNet18, 34, 50, 101 and 152.
  constexpr std::array<ResNetStages, 5> kResNetStages = {
      {{2, 2, 2, 2}, {3, 4, 6, 3}, {3, 4, 6, 3}, {3, 4, 23, 3}, {3, 8, 36, 3}}};
  const int kind = model.architecture();
  const bool vgg = kind < v1::Model::ARCHITECTURE_RESNET18;
  v1::ImageNetwork network =
      vgg ? VggBody(kVggStages.at(kind - v1::Model::ARCHITECTURE_VGG11), model.batch_norm())
          : ResNetBody(kResNetStages.at(kind - v1::Model::ARCHITECTURE_RESNET18),
                       kind >= v1::Model::ARCHITECTURE_RESNET50, size <= kLargestSmallImage);
  network.set_size(size);
  AddDense(network, vgg ? "classifier" : "fc", classes);
  ScaleWidth(network, model.width());
  return network;
}

void ScaleWidth(v1::ImageNetwork& network, double factor) {
  for (int i = 0; i + 1 < network.layers_size(); ++i) {
    v1::ImageLayer& layer = *network.mutable_layers(i);
    layer.set_channels(std::max(static_cast<int>(std::lround(factor * layer.channels())), 1));
  }
}

}  // namespace erode
