#include "worker/training/strategies.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

namespace erode {
namespace {

constexpr double kLeastAccuracy = 1e-5;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Between 0 and 1, and neither.
double UniformAt(StreamKey key, uint32_t index, uint32_t stream = 0) {
  const Words bits = Threefry(key, {index, stream});
  return ((bits.first * 0x1p20) + (bits.second >> 12) + 0.5) * 0x1p-52;
}

// The numbers below `size` by rising score, with equal ones in order. Up to `count` are given.
template <typename Score>
std::vector<int32_t> Lowest(size_t size, size_t count, Score score) {
  std::vector<std::pair<decltype(score(0)), int32_t>> scored;
  scored.reserve(size);
  for (int32_t index = 0; std::cmp_less(index, size); ++index)
    scored.emplace_back(score(index), index);
  std::vector<int32_t> lowest(std::min(size, count));
  std::ranges::partial_sort(scored, scored.begin() + std::ssize(lowest));
  for (size_t i = 0; i < lowest.size(); ++i) lowest[i] = scored[i].second;
  return lowest;
}

}  // namespace

std::vector<int32_t> PickBalanced(std::span<const int32_t> labels, int count, StreamKey key) {
  // In each round every class gives one image, and the classes' order is random.
  std::vector<int> rounds(labels.size());
  std::map<int32_t, int> taken;
  for (const int32_t image :
       Lowest(labels.size(), labels.size(), [&](int32_t each) { return UniformAt(key, each); })) {
    rounds[image] = taken[labels[image]]++;
  }
  return Lowest(labels.size(), count, [&](int32_t image) {
    return std::pair(rounds[image], UniformAt(key, labels[image], 1));
  });
}

std::vector<int32_t> PickByAccuracy(std::span<const int32_t> labels,
                                    std::span<const double> accuracies, int count, StreamKey key) {
  // The order in which exponential clocks ring is that of weighted draws without replacement.
  return Lowest(labels.size(), count, [&](int32_t image) {
    return -std::log(UniformAt(key, image)) * (accuracies[labels[image]] + kLeastAccuracy);
  });
}

std::vector<int32_t> FindLeastCertain(std::span<const double> entropies, int count) {
  return Lowest(entropies.size(), count, [&](int32_t image) {
    return std::isnan(entropies[image]) ? -kInfinity : -entropies[image];
  });
}

std::vector<int32_t> PickNearest(const std::vector<std::vector<double>>& distances, int count) {
  std::vector<std::vector<int32_t>> queues;
  for (const std::vector<double>& row : distances) {
    std::ranges::reverse(queues.emplace_back(Lowest(row.size(), count, [&](int32_t image) {
      return std::isnan(row[image]) ? kInfinity : row[image];
    })));
  }
  std::vector<int32_t> picks;
  std::vector<bool> taken(distances.front().size());
  while (std::ssize(picks) < count) {
    std::vector<int32_t>& queue = queues[picks.size() % queues.size()];
    while (taken[queue.back()]) queue.pop_back();
    taken[picks.emplace_back(queue.back())] = true;
  }
  return picks;
}

}  // namespace erode
