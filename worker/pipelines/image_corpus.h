// Labelled images as they are read, before they are dealt into sets.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/pipelines/inputs.h"

namespace erode {

struct ImageCorpus {
  struct Image {
    // [size, size, 3], in `storage`.
    std::string_view pixels;
    // The SHA-256 of its pixels before any crop or resizing.
    std::string hash;
    int32_t label = 0;
    // Whether the input marks it as a test image.
    bool test = false;
    // Empty for CIFAR.
    std::string file;
    // As in v1::EncodedImages.
    int32_t number = 0;
  };

  int size = 0;
  // Each has an image.
  std::vector<std::string> classes;
  // In the order of the input.
  std::vector<Image> images;
  std::list<std::string> storage;
};

// The files of one entry of a v1::LabelledImages.
struct ImageInput {
  // As the user wrote it.
  std::string path;
  bool folder = false;
  std::vector<InputText> files;
};

// Whether there is more of pictures in folders than of .bin files. The other kind are then strays.
bool HoldsPictures(const std::vector<ImageInput>& inputs);

// Reads a folder of pictures for each class, and sorts the classes by name. The corpus is of
// `size`, unless all the pictures have one shorter side that is less. It has no numbers.
absl::StatusOr<ImageCorpus> ReadImageFolders(const std::vector<ImageInput>& inputs, int size,
                                             const InputReader& reader);

// Reads CIFAR-10 or CIFAR-100 binaries, with the classes in CIFAR's order. It has no numbers.
absl::StatusOr<ImageCorpus> ReadCifar(std::vector<ImageInput> inputs,
                                      v1::LabelledImages::Labels labels);

}  // namespace erode
