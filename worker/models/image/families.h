// VGG (Simonyan and Zisserman 2015) and ResNet (He, Zhang, Ren and Sun 2016), with the names that
// torchvision gives their tensors.
#pragma once

#include <array>
#include <string>

#include "erode/v1/images.pb.h"
#include "erode/v1/spec.pb.h"

namespace erode {

// For each stage: a VGG's convolutions, or a ResNet's blocks.
using VggStages = std::array<int, 5>;
using ResNetStages = std::array<int, 4>;

// Of VGG11, 13, 16 and 19.
inline constexpr std::array<VggStages, 4> kVggStages = {
    {{1, 1, 2, 2, 2}, {2, 2, 2, 2, 2}, {2, 2, 3, 3, 3}, {2, 2, 4, 4, 4}}};

// These two give the layers below the head, at full width, for ImageNet's input.
v1::ImageNetwork VggBody(const VggStages& stages, bool batch_norm);
// With `small_images`, the first convolution is 3 by 3, and has no stride or pooling.
v1::ImageNetwork ResNetBody(const ResNetStages& stages, bool bottleneck, bool small_images);

// Adds a dense layer, with no ReLU, on the average of each channel of the last layer.
v1::ImageLayer& AddDense(v1::ImageNetwork& network, std::string name, int channels);

// The network of a model with an `architecture`, and with its defaults filled in.
v1::ImageNetwork NewImageNetwork(const v1::Model& model, int size, int classes);

// Multiplies the channels of each layer but the last, and rounds them to at least 1.
void ScaleWidth(v1::ImageNetwork& network, double factor);

}  // namespace erode
