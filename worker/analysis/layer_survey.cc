#include "worker/analysis/layer_survey.h"

#include <algorithm>
#include <map>
#include <vector>

#include "common/status.h"
#include "worker/analysis/streams.h"
#include "worker/erosion/random.h"
#include "worker/models/memory.h"

namespace erode {
namespace {

// The points of one layer, in memory that something else owns.
class Gathering {
 public:
  Gathering(const SurveyedLayer& layer, const SurveyOptions& options, float* values)
      : values_(values), kept_(std::min(layer.features, options.max_features)) {
    if (kept_ == layer.features) return;
    const StreamKey key = StreamFor(options.seed, Draw::kSketch, layer.block);
    const Permutation order(key, layer.features);
    targets_.resize(layer.features);
    for (uint32_t feature = 0; feature < targets_.size(); ++feature) {
      targets_[feature] =
          (order.Rank(feature) % kept_ * 2) + (Threefry(key, {feature, 1}).first & 1);
    }
  }

  void Take(int64_t example, const float* features) {
    float* point = values_ + (example * kept_);
    if (targets_.empty()) {
      std::copy_n(features, kept_, point);
      return;
    }
    std::fill_n(point, kept_, 0);
    for (const uint32_t target : targets_) {
      point[target / 2] += *features++ * (1 - (2 * static_cast<float>(target % 2)));
    }
  }

  Points points() const { return {values_, kept_}; }

 private:
  float* values_;
  int64_t kept_;
  // For each feature of a layer that is projected: twice its place, and one more if it is negated.
  std::vector<uint32_t> targets_;
};

int64_t CountValues(const SurveyedLayer& layer, const SurveyOptions& options) {
  return options.examples * std::min(layer.features, options.max_features);
}

// With the table of its projection.
int64_t CountBytes(const SurveyedLayer& layer, const SurveyOptions& options) {
  const int64_t table = layer.features > options.max_features ? layer.features : 0;
  return (CountValues(layer, options) + table) * int64_t{sizeof(float)};
}

struct Group {
  int first;
  int end;
  int64_t bytes = 0;
};

// From the last layer back, since a group of early layers needs only the start of a forward pass.
std::vector<Group> GroupLayers(std::span<const SurveyedLayer> layers,
                               const SurveyOptions& options) {
  std::vector<Group> groups;
  for (auto index = static_cast<int>(layers.size()) - 1; index >= 0; --index) {
    const int64_t bytes = CountBytes(layers[index], options);
    if (groups.empty() || groups.back().bytes + bytes > options.budget_bytes) {
      groups.push_back({index, index + 1});
    }
    groups.back().first = index;
    groups.back().bytes += bytes;
  }
  return groups;
}

}  // namespace

absl::Status SurveyLayers(std::span<const SurveyedLayer> layers, const SurveyOptions& options,
                          RecordBlocks record,
                          absl::FunctionRef<absl::Status(int index, const Points&)> visit) {
  const at::Tensor room =
      AllocateResident({SurveyBytes(layers, options) / int64_t{sizeof(float)}}, at::kFloat);
  for (const Group& group : GroupLayers(layers, options)) {
    std::vector<int> blocks;
    std::map<int, Gathering> gatherings;
    auto* next = room.mutable_data_ptr<float>();
    for (const SurveyedLayer& layer : layers.subspan(group.first, group.end - group.first)) {
      gatherings.try_emplace(blocks.emplace_back(layer.block), layer, options, next);
      next += CountValues(layer, options);
    }
    ERODE_RETURN_IF_ERROR(record(blocks, [&](int block, int64_t example, const float* features) {
      gatherings.at(block).Take(example, features);
    }));
    for (int index = group.first; index < group.end; ++index) {
      ERODE_RETURN_IF_ERROR(visit(index, gatherings.at(layers[index].block).points()));
    }
  }
  return absl::OkStatus();
}

int64_t SurveyBytes(std::span<const SurveyedLayer> layers, const SurveyOptions& options) {
  int64_t bytes = 0;
  for (const Group& group : GroupLayers(layers, options)) bytes = std::max(bytes, group.bytes);
  return bytes;
}

}  // namespace erode
