// A task's axes, as the column `axes` holds them.
#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/map.h>

namespace erode {

using Axes = google::protobuf::Map<std::string, std::string>;

// JSON that is equal for equal axes.
std::string AxesText(const Axes& axes);

Axes ParseAxes(std::string_view json);

}  // namespace erode
