// What every ImageRunner must agree on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>

#include "worker/models/image/runner.h"

namespace erode {

inline constexpr double kBatchNormMomentum = 0.1;

// A single value has no variance, so it is normalised by the running statistics.
inline bool UsesBatchStatistics(const ImageGraph::Layer& layer, int64_t images,
                                Statistics statistics) {
  return statistics == Statistics::kBatch && layer.scale != ImageGraph::kNone &&
         images * layer.side > 1;
}

// The side of the window that the layer takes maxima of, or 0.
inline int PoolingWindow(const v1::ImageLayer& config) {
  if (config.pooling() == v1::ImageLayer::POOLING_MAX_2) return 2;
  return config.pooling() == v1::ImageLayer::POOLING_MAX_3 ? 3 : 0;
}

struct CellRange {
  int first;
  int count;
};

// The cells of a row of `from` that adaptive pooling averages into one cell of a row of `to`.
inline CellRange AveragedRange(int cell, int from, int to) {
  const int first = cell * from / to;
  return {first, ((((cell + 1) * from) + to - 1) / to) - first};
}

inline bool IsTapped(const LayerTaps* taps, int layer) {
  return taps != nullptr && std::ranges::binary_search(taps->layers, layer);
}

inline int CountLayersToRun(const ImageGraph& graph, const LayerTaps* taps) {
  if (taps == nullptr) return static_cast<int>(graph.layers().size());
  return taps->layers.empty() ? 0 : taps->layers.back() + 1;
}

// Keeps of `maps`, which are by the layer that gave them, those that layers from `next` on read.
// After the last layer, that is its own.
template <typename Maps>
void DropUnread(const ImageGraph& graph, int next, std::map<int, Maps>& maps) {
  const auto later = std::span(graph.layers()).subspan(next);
  std::erase_if(maps, [&](const auto& entry) {
    if (later.empty()) return entry.first != next - 1;
    return std::ranges::none_of(later, [&](const ImageGraph::Layer& layer) {
      const v1::ImageLayer& config = layer.config;
      return config.input() == entry.first ||
             (config.has_shortcut() && config.shortcut() == entry.first);
    });
  });
}

}  // namespace erode
