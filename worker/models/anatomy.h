// A model's weights as erosion sees them, whatever its architecture.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace erode {

// A buffer, such as batch norm's running mean, is never damaged.
enum class Part : uint8_t { kAttention, kMlp, kEmbedding, kNorm, kConv, kDense, kBuffer };

// One parameter, or a buffer that the model reads. Tied parameters share one.
struct TensorInfo {
  // Where the attention heads lie: along `axis`, head k starts at each offset + k * head_size.
  struct Heads {
    int axis;
    std::vector<int64_t> offsets;
  };

  // The tensor feeds a layer of hidden units, one for each index along `axis`. Tensors that feed
  // the same units have the same `layer`.
  struct Neurons {
    int axis;
    std::string layer;
  };

  int64_t size() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  }

  // The number of elements from one index along `axis` to the next.
  int64_t stride(int axis) const {
    return std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies<>());
  }

  // As in the checkpoint.
  std::string name;
  std::vector<int64_t> shape;
  // -1 before the first block, and the number of blocks after the last.
  int block = -1;
  Part part = Part::kEmbedding;
  bool is_bias = false;
  std::optional<Heads> heads;
  std::optional<Neurons> neurons;
};

struct Anatomy {
  int64_t CountWeights() const {
    int64_t count = 0;
    for (const TensorInfo& tensor : tensors) {
      if (tensor.part != Part::kBuffer) count += tensor.size();
    }
    return count;
  }

  int blocks = 0;
  int heads = 0;
  int head_size = 0;
  // In forward order. Elsewhere a tensor is known by its index here.
  std::vector<TensorInfo> tensors;
};

}  // namespace erode
