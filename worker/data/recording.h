#pragma once

#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/analysis/geometry.h"

namespace erode {

// Labelled points from outside erode.
struct Recording {
  Points points;
  Classes classes;
  // For each class.
  std::vector<std::string> names;
  // Keeps the points' values alive.
  std::shared_ptr<const void> storage;
};

// Reads a .npy of [classes, points, features], or one of [points, features] if there are `labels`,
// which ReadPointLabels reads with `column`. What is wrong with a file is InvalidArgument.
absl::StatusOr<Recording> ReadRecording(const std::string& path, const std::string& labels,
                                        const std::string& column);

}  // namespace erode
