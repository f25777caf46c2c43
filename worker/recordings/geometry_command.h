#pragma once

#include <absl/status/status.h>

namespace erode {

struct GeometryArguments;

// Prints the geometry of a recording. One that has none is a result like any other, and no error.
absl::Status PrintGeometry(const GeometryArguments& arguments);

}  // namespace erode
