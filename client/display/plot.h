#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace erode {

struct Plot {
  struct Series {
    std::string label;
    // Finite (x, y).
    std::vector<std::pair<double, double>> points;
  };

  std::string title;
  // Drawn as a dashed line.
  std::optional<double> intact;
  // At least one, with two different values of x.
  std::vector<Series> series;
};

// Draws the first few series in text. An axis that spans a wide positive range is logarithmic.
std::string RenderPlot(const Plot& plot);

}  // namespace erode
