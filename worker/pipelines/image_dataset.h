// From labelled images to the sets that models are trained and measured on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "erode/v1/training.pb.h"
#include "worker/pipelines/inputs.h"

namespace erode {

// The last layer of a pretrained model, which is to be kept.
struct KeptHead {
  int outputs = 0;
  // For each output, or none.
  std::vector<std::string> names;
};

// Reads the images of `training`, which has its defaults filled in, for a network of this `size`,
// and deals them into sets. Copies of an image fall in one set. Each set is in the order of its
// images' hashes, so apart from their numbers, the order of the input changes nothing.
absl::StatusOr<v1::Dataset> ReadImageDataset(const v1::Training& training, int size,
                                             const KeptHead* head, InputReader& inputs);

struct NamedImages {
  std::vector<std::string> classes;
  v1::EncodedImages images;
};

// Reads other images for a network: their test set if they have one, and otherwise all of them.
absl::StatusOr<NamedImages> ReadNamedImages(const v1::LabelledImages& images,
                                            const v1::ImageNetwork& network, InputReader& inputs);

// The same, with their classes found among the model's.
absl::StatusOr<v1::EncodedImages> ReadEncodedImages(const v1::LabelledImages& images,
                                                    const v1::Vocabulary& vocabulary,
                                                    const v1::ImageNetwork& network,
                                                    InputReader& inputs);

// The images with these indexes, in that order.
v1::EncodedImages TakeImages(const v1::EncodedImages& images, std::span<const int32_t> indexes);

}  // namespace erode
