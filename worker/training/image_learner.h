#pragma once

#include <memory>
#include <string>
#include <vector>

#include <c10/core/Device.h>

#include "erode/v1/training.pb.h"
#include "worker/models/image/graph.h"
#include "worker/training/trainer.h"

namespace erode {

// Trains an image model with SGD through `epochs`, over which the learning rate rises and falls
// once. `start` holds the fp32 values of the first tensors, or of none, and the rest are drawn. The
// other arguments must outlive the learner.
std::unique_ptr<Learner> MakeImageLearner(const ImageGraph& graph, const v1::Training& settings,
                                          const v1::ImageSets& images, EpochRange epochs,
                                          std::vector<std::string> start, c10::Device device);

}  // namespace erode
