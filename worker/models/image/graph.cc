#include "worker/models/image/graph.h"

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr int kColours = 3;
constexpr int kMaxSize = 512;
constexpr int kMaxLayers = 256;
constexpr int kMaxChannels = 1 << 15;
constexpr int kMaxKernel = 11;
constexpr int64_t kMaxLayerValues = 1 << 30;

bool Within(int64_t value, int64_t first, int64_t last) { return value >= first && value <= last; }

bool IsSound(const v1::ImageLayer& config, int index) {
  return Within(config.input(), -1, index - 1) &&
         (!config.has_shortcut() || Within(config.shortcut(), 0, index - 1)) &&
         Within(config.channels(), 1, kMaxChannels) && Within(config.kernel(), 1, kMaxKernel) &&
         Within(config.stride(), 1, config.dense() ? 1 : kMaxKernel) &&
         Within(config.padding(), 0, config.dense() ? 0 : config.kernel() - 1) &&
         v1::ImageLayer::Pooling_IsValid(config.pooling());
}

int PooledSide(int side, v1::ImageLayer::Pooling pooling) {
  if (pooling == v1::ImageLayer::POOLING_MAX_2) return side / 2;
  return pooling == v1::ImageLayer::POOLING_MAX_3 ? (side + 1) / 2 : side;
}

}  // namespace

absl::StatusOr<ImageGraph> ImageGraph::Build(const v1::ImageNetwork& network) {
  if (!Within(network.size(), 1, kMaxSize) || network.mean_size() != kColours ||
      network.deviation_size() != kColours || !Within(network.layers_size(), 2, kMaxLayers) ||
      !network.layers().rbegin()->dense()) {
    return BadInput("the image network is malformed");
  }
  ImageGraph graph;
  graph.network_ = network;
  graph.anatomy_.blocks = network.layers_size();
  for (const v1::ImageLayer& config : network.layers()) {
    ERODE_RETURN_IF_ERROR(graph.AddLayer(config));
  }
  return graph;
}

absl::Status ImageGraph::AddLayer(const v1::ImageLayer& config) {
  absl::Status malformed = BadInput("layer ", Quoted(config.name()), " is malformed");
  if (!IsSound(config, static_cast<int>(layers_.size()))) return malformed;
  const bool first = config.input() < 0;
  Layer layer{.config = config,
              .input_channels = first ? kColours : layers_[config.input()].config.channels(),
              .input_side = first ? network_.size() : layers_[config.input()].output_side};
  const int room = layer.input_side + (2 * config.padding()) - config.kernel();
  layer.side = config.dense() ? 1 : (room + config.stride()) / config.stride();
  layer.output_side = PooledSide(layer.side, config.pooling());
  if (layer.output_side < 1) {
    return BadInput("images of ", network_.size(), " by ", network_.size(),
                    " are too small: nothing is left of them after ", Quoted(config.name()));
  }
  if (config.has_shortcut()) {
    const Layer& other = layers_[config.shortcut()];
    if (other.output_side != layer.side || other.config.channels() != config.channels()) {
      return malformed;
    }
  }
  AddTensors(layer);
  if (std::max(layer.features(), anatomy_.tensors[layer.weight].size()) > kMaxLayerValues) {
    return BadInput("layer ", Quoted(config.name()), " is too large");
  }
  layers_.push_back(std::move(layer));
  return absl::OkStatus();
}

void ImageGraph::AddTensors(Layer& layer) {
  const v1::ImageLayer& config = layer.config;
  const auto block = static_cast<int>(layers_.size());
  const auto add = [&](std::string name, std::vector<int64_t> shape, Part part, bool is_bias) {
    TensorInfo& tensor = anatomy_.tensors.emplace_back(std::move(name), std::move(shape), block);
    tensor.part = part;
    tensor.is_bias = is_bias;
    // The last layer's units are the classes, and not hidden ones.
    if (block + 1 < anatomy_.blocks && part != Part::kBuffer) tensor.neurons = {0, config.name()};
    return static_cast<int>(anatomy_.tensors.size()) - 1;
  };
  const int64_t channels = config.channels();
  const int64_t kernel = config.kernel();
  const Part part = config.dense() ? Part::kDense : Part::kConv;
  layer.weight =
      add(config.name() + ".weight",
          config.dense() ? std::vector<int64_t>{channels, layer.input_channels * kernel * kernel}
                         : std::vector<int64_t>{channels, layer.input_channels, kernel, kernel},
          part, false);
  if (config.bias()) layer.bias = add(config.name() + ".bias", {channels}, part, true);
  if (config.norm().empty()) return;
  layer.scale = add(config.norm() + ".weight", {channels}, Part::kNorm, false);
  layer.shift = add(config.norm() + ".bias", {channels}, Part::kNorm, true);
  layer.running_mean = add(config.norm() + ".running_mean", {channels}, Part::kBuffer, false);
  layer.running_variance = add(config.norm() + ".running_var", {channels}, Part::kBuffer, false);
}

}  // namespace erode
