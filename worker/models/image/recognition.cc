#include "worker/models/image/recognition.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include <absl/strings/str_join.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/image/families.h"
#include "worker/models/image/graph.h"

namespace erode {
namespace {

constexpr int kMaxBlocks = 64;
constexpr std::string_view kSupported =
    "; erode runs plain VGGs and ResNets, named as in torchvision or timm";

// 0 if there is no such tensor or axis.
int Extent(const StoredTensors& tensors, const std::string& name, size_t axis) {
  const auto found = tensors.find(name);
  if (found == tensors.end() || axis >= found->second.shape.size()) return 0;
  return static_cast<int>(std::clamp<int64_t>(found->second.shape[axis], 0, 1 << 30));
}

absl::StatusOr<v1::ImageNetwork> RecognizeVgg(const StoredTensors& tensors) {
  const bool batch_norm = tensors.contains("features.1.weight");
  const auto is_there = [&](const v1::ImageLayer& layer) {
    return Extent(tensors, layer.name() + ".weight", 3) > 0;
  };
  // A deeper one may have all the names of a shallower.
  const auto deepest_first = std::views::reverse(kVggStages);
  const auto stages = std::ranges::find_if(deepest_first, [&](const auto& each) {
    return std::ranges::all_of(VggBody(each, batch_norm).layers(), is_there);
  });
  if (stages == deepest_first.end()) {
    return BadInput("its `features` are not those of VGG11, 13, 16 or 19", kSupported);
  }
  v1::ImageNetwork network = VggBody(*stages, batch_norm);
  const int last = network.layers_size() - 1;
  std::vector<std::string> head = {"classifier"};
  if (tensors.contains("classifier.0.weight")) {
    head = {"classifier.0", "classifier.3", "classifier.6"};
  } else if (tensors.contains("pre_logits.fc1.weight")) {
    head = {"pre_logits.fc1", "pre_logits.fc2", "head.fc"};
  }
  for (const std::string& name : head) AddDense(network, name, 0).set_relu(name != head.back());
  const std::string first = head.front() + ".weight";
  const int channels = std::max(Extent(tensors, network.layers(last).name() + ".weight", 0), 1);
  const auto side = static_cast<int>(std::sqrt(Extent(tensors, first, 1) / channels));
  network.mutable_layers(last + 1)->set_kernel(std::max({side, Extent(tensors, first, 3), 1}));
  return network;
}

v1::ImageNetwork RecognizeResNet(const StoredTensors& tensors) {
  ResNetStages stages{};
  for (int stage = 1; int& blocks : stages) {
    do {
      ++blocks;
    } while (blocks < kMaxBlocks &&
             tensors.contains(absl::StrCat("layer", stage, ".", blocks, ".conv1.weight")));
    ++stage;
  }
  v1::ImageNetwork network = ResNetBody(stages, tensors.contains("layer1.0.conv3.weight"),
                                        Extent(tensors, "conv1.weight", 3) == 3);
  AddDense(network, "fc", 0);
  return network;
}

absl::Status Lacks(const std::string& name) {
  return BadInput("it has no tensor ", Quoted(name), kSupported);
}

absl::Status CheckTensor(const TensorInfo& wanted, const StoredTensor& stored) {
  std::vector<int64_t> shape = stored.shape;
  // timm keeps a VGG's hidden dense layers as convolutions.
  if (wanted.part == Part::kDense && shape.size() == 4 && stored.dtype.has_value()) {
    shape = {shape[0], static_cast<int64_t>(uint64_t{1} * shape[1] * shape[2] * shape[3])};
  }
  if (shape != wanted.shape) {
    return BadInput("tensor ", Quoted(wanted.name), " is [", absl::StrJoin(stored.shape, ", "),
                    "], and not [", absl::StrJoin(wanted.shape, ", "), "]", kSupported,
                    ", with three colours and no grouped convolutions");
  }
  if (stored.dtype.has_value()) return absl::OkStatus();
  return BadInput("tensor ", Quoted(wanted.name), " is ", Printable(stored.type_name),
                  "; save it as F32, BF16 or F16");
}

absl::Status CheckTensors(const Anatomy& anatomy, const StoredTensors& tensors) {
  std::set<std::string_view> used;
  for (const TensorInfo& wanted : anatomy.tensors) {
    if (!tensors.contains(wanted.name)) return Lacks(wanted.name);
    ERODE_RETURN_IF_ERROR(CheckTensor(wanted, tensors.at(wanted.name)));
    used.insert(wanted.name);
  }
  for (const auto& [name, tensor] : tensors) {
    if (used.contains(name) || name.ends_with(".num_batches_tracked")) continue;
    return BadInput("it has a tensor ", Quoted(name), " that erode has no use for", kSupported);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::ImageNetwork> RecognizeNetwork(const StoredTensors& tensors) {
  v1::ImageNetwork network;
  if (tensors.contains("features.0.weight")) {
    ERODE_ASSIGN_OR_RETURN(network, RecognizeVgg(tensors));
  } else if (tensors.contains("layer1.0.conv1.weight")) {
    network = RecognizeResNet(tensors);
  } else {
    return BadInput("it has neither `features.0.weight` nor `layer1.0.conv1.weight`", kSupported);
  }
  for (v1::ImageLayer& layer : *network.mutable_layers()) {
    const std::string weight = layer.name() + ".weight";
    if (!tensors.contains(weight)) return Lacks(weight);
    layer.set_channels(Extent(tensors, weight, 0));
    layer.set_bias(tensors.contains(layer.name() + ".bias"));
  }
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(network));
  ERODE_RETURN_IF_ERROR(CheckTensors(graph.anatomy(), tensors));
  return network;
}

}  // namespace erode
