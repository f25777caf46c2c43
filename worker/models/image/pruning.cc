#include "worker/models/image/pruning.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/image/families.h"

namespace erode {
namespace {

// The most by which the share that is left may miss the one asked for, as a part of that.
constexpr double kLargestMiss = 0.25;

absl::StatusOr<ImageGraph> Scaled(const ImageGraph& whole, double factor) {
  v1::ImageNetwork network = whole.network();
  ScaleWidth(network, factor);
  return ImageGraph::Build(network);
}

// For each layer, the first of those that shortcuts tie it to.
std::vector<int> TieLayers(const ImageGraph& graph) {
  std::vector<int> leaders;
  for (const ImageGraph::Layer& layer : graph.layers()) {
    leaders.push_back(layer.config.has_shortcut() ? leaders[layer.config.shortcut()]
                                                  : static_cast<int>(leaders.size()));
  }
  return leaders;
}

void AddMagnitudes(const std::string& weight, std::vector<double>& magnitudes) {
  std::vector<float> filter(weight.size() / sizeof(float) / magnitudes.size());
  for (const char* next = weight.data(); double& magnitude : magnitudes) {
    std::memcpy(filter.data(), next, filter.size() * sizeof(float));
    next += filter.size() * sizeof(float);
    for (const float value : filter) magnitude += std::abs(value);
    if (std::isnan(magnitude)) magnitude = 0;
  }
}

// In rising order. Of equals, the earlier are kept.
std::vector<int> Largest(const std::vector<double>& magnitudes, int count) {
  std::vector<int> order(magnitudes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int filter) { return magnitudes[filter]; });
  order.resize(count);
  std::ranges::sort(order);
  return order;
}

// Takes some of the rows and columns of a matrix whose cells are runs of bytes.
std::string Cut(const std::string& tensor, size_t all_rows, const std::vector<int>& rows,
                size_t all_columns, const std::vector<int>& columns) {
  const size_t cell = tensor.size() / all_rows / all_columns;
  std::string cut;
  cut.reserve(rows.size() * columns.size() * cell);
  for (const int row : rows) {
    for (const int column : columns)
      cut.append(tensor, ((row * all_columns) + column) * cell, cell);
  }
  return cut;
}

}  // namespace

absl::StatusOr<ImageGraph> NarrowGraph(const ImageGraph& whole, double keep) {
  const auto share = [&](const ImageGraph& graph) {
    return static_cast<double>(graph.anatomy().CountWeights()) /
           static_cast<double>(whole.anatomy().CountWeights());
  };
  ImageGraph best = whole;
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 24; ++halving) {
    const double factor = (low + high) / 2;
    ERODE_ASSIGN_OR_RETURN(ImageGraph graph, Scaled(whole, factor));
    (share(graph) > keep ? high : low) = factor;
    if (std::abs(share(graph) - keep) < std::abs(share(best) - keep)) best = std::move(graph);
  }
  if (std::abs(share(best) - keep) <= kLargestMiss * keep) return best;
  return BadInput("the model has too few filters to keep ", FormatNumber(keep),
                  " of its weights; the nearest share is ", Rounded(share(best), 2));
}

std::vector<std::string> PruneFilters(const ImageGraph& whole, const ImageGraph& narrow,
                                      std::vector<std::string> tensors) {
  const std::vector<int> leaders = TieLayers(whole);
  std::vector<std::vector<double>> magnitudes(leaders.size());
  for (size_t i = 0; const ImageGraph::Layer& layer : whole.layers()) {
    std::vector<double>& shared = magnitudes[leaders[i++]];
    shared.resize(layer.config.channels());
    AddMagnitudes(tensors[layer.weight], shared);
  }
  const std::vector<int> colours = {0, 1, 2};
  std::vector<std::vector<int>> kept;
  for (size_t i = 0; i < leaders.size(); ++i) {
    const ImageGraph::Layer& layer = whole.layers()[i];
    const int channels = layer.config.channels();
    kept.push_back(Largest(magnitudes[leaders[i]], narrow.layers()[i].config.channels()));
    tensors[layer.weight] = Cut(tensors[layer.weight], channels, kept[i], layer.input_channels,
                                layer.config.input() < 0 ? colours : kept[layer.config.input()]);
    for (const int tensor :
         {layer.bias, layer.scale, layer.shift, layer.running_mean, layer.running_variance}) {
      if (tensor == ImageGraph::kNone) continue;
      tensors[tensor] = Cut(tensors[tensor], channels, kept[i], 1, {0});
    }
  }
  return tensors;
}

}  // namespace erode
