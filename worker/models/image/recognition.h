#pragma once

#include <absl/status/statusor.h>

#include "erode/v1/images.pb.h"
#include "worker/models/safetensors.h"

namespace erode {

// Works out a VGG or ResNet from the names and shapes of its tensors, as torchvision, timm or erode
// saves them, and gives it ImageNet's input. Fails, with InvalidArgument, unless the tensors are
// just those of the network, each with as many values as its anatomy says.
absl::StatusOr<v1::ImageNetwork> RecognizeNetwork(const StoredTensors& tensors);

}  // namespace erode
