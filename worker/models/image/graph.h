// An image model as a list of layers, with every shape and tensor worked out.
#pragma once

#include <cstdint>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/images.pb.h"
#include "worker/models/anatomy.h"

namespace erode {

inline constexpr float kBatchNormEpsilon = 1e-5F;

class ImageGraph {
 public:
  static constexpr int kNone = -1;

  // A v1::ImageLayer in its place. Its block is its index.
  struct Layer {
    int64_t features() const { return int64_t{side} * side * config.channels(); }

    v1::ImageLayer config;
    int input_channels = 0;
    // Of its square maps: the one that it reads, the one before pooling, and its output.
    int input_side = 0;
    int side = 0;
    int output_side = 0;
    // Indexes in the anatomy, or kNone. The weight is laid out as PyTorch's is.
    int weight = kNone;
    int bias = kNone;
    int scale = kNone;
    int shift = kNone;
    int running_mean = kNone;
    int running_variance = kNone;
  };

  // Takes nothing about `network` on trust. What is wrong with it is InvalidArgument.
  static absl::StatusOr<ImageGraph> Build(const v1::ImageNetwork& network);

  const v1::ImageNetwork& network() const { return network_; }
  const std::vector<Layer>& layers() const { return layers_; }
  const Anatomy& anatomy() const { return anatomy_; }
  int classes() const { return layers_.back().config.channels(); }

 private:
  ImageGraph() = default;

  absl::Status AddLayer(const v1::ImageLayer& config);
  void AddTensors(Layer& layer);

  v1::ImageNetwork network_;
  std::vector<Layer> layers_;
  Anatomy anatomy_;
};

}  // namespace erode
