#include "server/store/axes.h"

#include <nlohmann/json.hpp>

namespace erode {

std::string AxesText(const Axes& axes) {
  auto object = nlohmann::json::object();
  for (const auto& [name, value] : axes) object[name] = value;
  return object.dump();
}

Axes ParseAxes(std::string_view json) {
  Axes axes;
  const auto object = nlohmann::json::parse(json);
  for (const auto& axis : object.items()) axes[axis.key()] = axis.value();
  return axes;
}

}  // namespace erode
