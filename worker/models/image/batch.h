// From stored pixels to what an ImageRunner takes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <ATen/core/Tensor.h>

#include "erode/v1/images.pb.h"
#include "worker/models/threefry.h"

namespace erode {

// Whether `images`, which may be forged, have their pixels, and labels below `classes`. They may
// lack numbers or files.
bool IsSound(const v1::EncodedImages& images, int classes);

// Gives bytes [images, height, width, 3] as contiguous [images, size, size, 3], by the antialiased
// bilinear filter that Pillow has.
at::Tensor ResizeImages(const at::Tensor& pixels, int size);

// The images with these indexes, normalised and at the network's size. With `augmentation`, each
// is flipped or not, and shifted by up to an eighth of its side with black let in, as that key and
// its place in the batch decide.
at::Tensor MakeImageBatch(const v1::ImageNetwork& network, const v1::EncodedImages& images,
                          std::span<const int32_t> indexes,
                          std::optional<StreamKey> augmentation = std::nullopt);

}  // namespace erode
